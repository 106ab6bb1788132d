"""`tf` and `tfp`, which load on first use, without their start-up noise.

A method's file can then declare its flags beside its graph, and `--help` stays quick.
"""

import contextlib
import functools
import gc
import importlib
import os
import platform
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

type Tensor = Any
type Variable = Any
type Operation = Any


@contextlib.contextmanager
def hold_banners() -> Iterator[None]:
    """Holds back what goes to file descriptor 2, and shows it only after a failure.

    Some banners ignore TF_CPP_MIN_LOG_LEVEL. A shell does the showing, once its input ends,
    because TensorFlow's worst failures abort this process.
    """
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, warnings.catch_warnings(action="ignore"):
        show = ["/bin/sh", "-c", f"read line; cat /dev/fd/{held.fileno()} >&2"]
        with subprocess.Popen(show, stdin=subprocess.PIPE, pass_fds=[held.fileno()]) as shell:
            saved = os.dup(2)
            try:
                os.dup2(held.fileno(), 2)
                yield
                shell.kill()
            except KeyboardInterrupt:
                shell.kill()
                raise
            finally:
                sys.stderr.flush()
                os.dup2(saved, 2)
                os.close(saved)


@contextlib.contextmanager
def environment_variable(name: str, value: str | None) -> Iterator[None]:
    """Sets it for a library that reads it once, and puts it back. None leaves it as it is."""
    before = os.environ.get(name)
    if value is not None:
        os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before


@contextlib.contextmanager
def _without_keras() -> Iterator[None]:
    """A third of TensorFlow's import is Keras, which we never use. `tf.keras` still loads it."""
    entry = "keras.src.optimizers"  # TensorFlow asks for this one, and goes on if it is missing.
    modules: dict[str, Any] = sys.modules
    modules.setdefault(entry, None)
    try:
        yield
    finally:
        if modules[entry] is None:
            del modules[entry]


@functools.cache
def _load(name: str) -> ModuleType:
    level = os.environ.get("TF_CPP_MIN_LOG_LEVEL", "1")  # Warnings and errors show.
    # TensorFlow leaves oneDNN off without AVX-512, though its gradients are faster there too.
    onednn = os.environ.get(
        "TF_ENABLE_ONEDNN_OPTS", "1" if platform.machine() == "x86_64" else None
    )
    collecting = gc.isenabled()
    gc.disable()  # It would go through the import's many lasting objects again and again.
    try:
        with (
            environment_variable("TF_CPP_MIN_LOG_LEVEL", level),
            environment_variable("TF_ENABLE_ONEDNN_OPTS", onednn),
            hold_banners(),
            _without_keras(),
        ):
            return importlib.import_module(name)
    finally:
        if collecting:
            gc.enable()


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # Tools that inspect modules must not set off the import.
            raise AttributeError(attribute)
        return getattr(_load(self._name), attribute)


tf: Any = _LazyModule("tensorflow.compat.v1")
tfp: Any = _LazyModule("tensorflow_probability")
# `tf.config` can turn determinism on, but neither read it nor turn it off.
tf_switches: Any = _LazyModule("tensorflow.python.framework.config")


def spend_onednn_banner(settings: Any) -> None:
    """oneDNN logs a false error, once, at its first boolean. Call this within `hold_banners`.

    `settings` are those of the real session, since the first one sizes the process's threads.
    """
    with tf.Graph().as_default(), tf.Session(config=settings) as session, tf.device("/CPU:0"):
        flags = tf.placeholder(tf.bool)
        session.run(tf.transpose(flags), {flags: [[True]]})


def prepare_call(
    session: Any, feeds: list[str], fetches: list[str], targets: list[str], options: Any
) -> Any:
    """C++'s `Session::MakeCallable`. The public `make_callable` ends in `run` if it has feeds."""
    protocols = _load("tensorflow.core.protobuf.config_pb2")
    return session._make_callable_from_options(
        protocols.CallableOptions(feed=feeds, fetch=fetches, target=targets, run_options=options)
    )
