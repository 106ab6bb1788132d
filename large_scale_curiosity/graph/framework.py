"""`tf` and `tfp`, which load on first use, without their start-up noise.

A method's file can then declare its flags beside its graph, and `--help` stays quick.
"""

import contextlib
import functools
import gc
import importlib
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

Tensor: TypeAlias = Any
Variable: TypeAlias = Any
Operation: TypeAlias = Any


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """Discards what goes to file descriptor 2: the banners ignore TF_CPP_MIN_LOG_LEVEL."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere, warnings.catch_warnings(action="ignore"):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)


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
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    collecting = gc.isenabled()
    gc.disable()  # It would go through the import's many lasting objects again and again.
    try:
        with silence(), _without_keras():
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


def has_gpu() -> bool:
    with silence():
        return bool(tf.config.get_visible_devices("GPU"))
