"""The processor or a GPU: which one a run gets, and how TensorFlow is set up for it.

TensorFlow's settings belong to the whole process, which may be a user's. Those that can be
changed back hold only while our graph is built or run.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Config
from ..errors import UsageError
from ..graph.framework import environment_variable, hold_banners, tf, tf_switches
from ..interfaces import Comm
from . import cuda

_AMPERE = (8, 0)  # The first compute capability with TensorFloat-32 and bfloat16.
# Feeds, fetches and transfers, which are on the host by nature.
_PLUMBING = {"_Arg", "_Retval", "_Send", "_Recv", "_HostSend", "_HostRecv", "Const", "NoOp"}
_SWITCHES_IN_USE = threading.RLock()


@dataclass
class _Process:
    """What holds for all the agents of a process.

    Attributes:
        is_ours: It is the `curiosity` command or a rank, so no one else needs its other GPUs.
        gpu: Its own, as `CUDA_VISIBLE_DEVICES` would name it.
        on_host: Where `host_operations` collects.
    """

    is_ours: bool = False
    gpu: str | None = None
    on_host: dict[str, str] | None = None


process = _Process()


@dataclass(frozen=True)
class Device:
    """Where a graph runs, and in what precision.

    Attributes:
        visible: The numbers of the GPUs that TensorFlow may use. Ours is the first.
    """

    name: str
    on_gpu: bool
    precision: str
    visible: str = ""

    def session_config(self, **fields: Any) -> Any:
        """A `ConfigProto` that keeps to this device."""
        settings = tf.ConfigProto(allow_soft_placement=True, **fields)
        if self.on_gpu:
            settings.gpu_options.allow_growth = True
            settings.gpu_options.visible_device_list = self.visible
        else:
            settings.device_count["GPU"] = 0
        return settings

    @contextlib.contextmanager
    def arithmetic(self) -> Iterator[None]:
        """Within, a GPU repeats its results and rounds to TensorFloat-32 only if asked to.

        Graphs must be built within it too: some operations have another, repeatable form.
        """
        if not self.on_gpu:
            yield
            return
        with _SWITCHES_IN_USE:
            before = (
                tf_switches.is_op_determinism_enabled(),
                tf_switches.tensor_float_32_execution_enabled(),
            )
            try:
                _switch(os.environ.get("TF_DETERMINISTIC_OPS") != "0", self.precision == "tf32")
                yield
            finally:
                _switch(*before)

    def run_on_gpu(self, session: Any, fetches: Any, feed: Any, options: Any, metadata: Any) -> Any:
        """`session.run`, within `arithmetic`."""
        if process.on_host is not None:
            options.output_partition_graphs = True
            metadata = tf.RunMetadata() if metadata is None else metadata
        with self.arithmetic():
            result = session.run(fetches, feed, options, metadata)
        if process.on_host is not None:
            for graph in metadata.partition_graphs:
                on_host = (node for node in graph.node if "CPU" in node.device)
                process.on_host |= {n.name: n.op for n in on_host if n.op not in _PLUMBING}
        return result


def _switch(deterministic: bool, tf32: bool) -> None:
    (tf_switches.enable_op_determinism if deterministic else tf_switches.disable_op_determinism)()
    tf_switches.enable_tensor_float_32_execution(tf32)


@contextlib.contextmanager
def host_operations() -> Iterator[dict[str, str]]:
    """Collects the type of each operation, by name, that a GPU's runs leave to the processor."""
    process.on_host = {}
    try:
        yield process.on_host
    finally:
        process.on_host = None


@functools.cache
def _start_cuda(only: str | None) -> None:
    """Shows CUDA only that GPU, or none for "". It reads the variable once, as it starts."""
    with environment_variable("CUDA_VISIBLE_DEVICES", only), hold_banners():
        tf.config.list_physical_devices("GPU")
    # Whoever sets up the devices first fixes this for all, and building a loop is enough.
    for gpu in tf.config.get_visible_devices("GPU"):
        with contextlib.suppress(RuntimeError, ValueError):  # The user has set them up.
            tf.config.experimental.set_memory_growth(gpu, True)


def _first_gpu(wanted: str, precision: str) -> tuple[Device, tuple[int, int]] | None:
    """The GPU that TensorFlow would use, and its compute capability."""
    own = "" if wanted == "cpu" else process.gpu
    _start_cuda(own if process.is_ours else None)
    gpus = tf.config.get_visible_devices("GPU")
    if wanted == "cpu" or not gpus:
        return None
    details = tf.config.experimental.get_device_details(gpus[0])
    visible = ",".join(gpu.name.rpartition(":")[2] for gpu in gpus)
    device = Device(f"GPU {details.get('device_name', '')}", True, precision, visible)
    return device, details.get("compute_capability", (0, 0))


def choose(config: Config) -> Device:
    """The device for `--device` and `--precision`. Call it before a graph is built."""
    precision = config.precision
    if found := _first_gpu(config.device, precision):
        gpu, capability = found
        if precision != "float32" and capability < _AMPERE:
            raise UsageError(
                f"--precision {precision} needs a GPU of compute capability 8 or more."
            )
        return gpu
    if config.device == "gpu":
        raise UsageError(f"--device gpu, but TensorFlow has no GPU.\n{cuda.why_no_gpu()}")
    if precision == "tf32":
        raise UsageError("--precision tf32 is for GPUs, and this run would be on the processor.")
    if precision == "bfloat16" and not processor_flags() & {"avx512_bf16", "amx_bf16"}:
        raise UsageError(
            "--precision bfloat16 would be slower than float32 on this processor, which has "
            "neither AVX512-BF16 nor AMX."
        )
    return Device("CPU", False, precision)


def unused_gpu(config: Config) -> str:
    """Why `--device auto` takes the processor on a machine with NVIDIA's driver, or nothing."""
    if config.device != "auto" or not any(cuda.nvidia_smi("name")):
        return ""
    # A GPU that TensorFlow has found goes unused only if the user's own program hid it.
    if _first_gpu("auto", config.precision) or tf.config.list_physical_devices("GPU"):
        return ""
    return (
        f"NO GPU IS IN USE: this runs on the processor.\n{cuda.why_no_gpu()}\n"
        "If you want the processor, pass --device cpu."
    )


def check(config: Config, say: Callable[[str], None], comm: Comm | None = None) -> None:
    """Reports any rank's unused GPU, and refuses what the device cannot do.

    A plain run on a machine without a GPU does not wait here for TensorFlow to load.
    """
    for report in dict.fromkeys((comm or Comm()).all_gather(unused_gpu(config))):
        if report:
            say(report)
    if config.device == "gpu" or config.precision != "float32":
        choose(config)


def processor_flags() -> set[str]:
    cpuinfo = Path("/proc/cpuinfo")
    return set(cpuinfo.read_text().split()) if cpuinfo.is_file() else set()


def fewest_images() -> int:
    """Without AVX-512, oneDNN takes a hundred times longer to convolve one image than two."""
    return 1 if "avx512f" in processor_flags() else 2
