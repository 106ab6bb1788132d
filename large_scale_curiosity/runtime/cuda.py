"""What NVIDIA's driver and TensorFlow say about this machine's GPUs."""

import contextlib
import ctypes
import itertools
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import install_hint
from ..graph.framework import tf

# tsl::internal::DsoLoader::TryDlopenCUDALibraries(), which a GPU must pass to be registered.
_LIBRARY_CHECK = "_ZN3tsl8internal9DsoLoader22TryDlopenCUDALibrariesEv"
_DRIVER = ("libcuda.so", "libnvidia-ml.so")


def nvidia_smi(fields: str) -> tuple[str, str]:
    """A line of comma-separated `fields` for each GPU, and the tool's complaint if it failed."""
    if not shutil.which("nvidia-smi"):
        return "", ""
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if answer.returncode:
        return "", " ".join((answer.stdout + answer.stderr).split()) or "no reason given"
    return answer.stdout.strip(), ""


def gpus_by_free_memory(visible: str | None, listing: str) -> list[str]:
    """The GPUs that we may use, as `CUDA_VISIBLE_DEVICES` would name them, freest first.

    Args:
        visible: That variable: numbers, UUIDs or their beginnings. None allows all.
        listing: `index, uuid, free memory` lines from nvidia-smi.
    """
    rows = [[cell.strip() for cell in line.split(",")] for line in listing.splitlines()]
    names = [row[1] for row in rows] if visible is None else map(str.strip, visible.split(","))

    def free(name: str) -> int:
        found = (row[2] for row in rows if name == row[0] or row[1].startswith(name))
        return next((int(amount) for amount in found if amount.isdigit()), 0)

    # As for CUDA, an entry such as -1 hides itself and all after it.
    allowed = itertools.takewhile(lambda n: n.isdigit() or n.startswith(("GPU-", "MIG-")), names)
    return sorted(allowed, key=free, reverse=True)


def allowed_gpus() -> list[str]:
    listing, _ = nvidia_smi("index,uuid,memory.free")
    return gpus_by_free_memory(os.environ.get("CUDA_VISIBLE_DEVICES"), listing)


@dataclass(frozen=True)
class Probe:
    """What TensorFlow logs as it looks for a GPU.

    Attributes:
        opened: CUDA's libraries that it could open, apart from the driver's own.
        missing: Those that it could not, each with the loader's reason.
        complaints: Its other warnings and errors.
    """

    opened: list[str]
    missing: dict[str, str]
    complaints: list[str]


def probe() -> Probe:
    """Asks a new process: TensorFlow looks only once, and names libraries only if told to."""
    verbose = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[2],
        env=os.environ | verbose,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    log = done.stderr
    opened = re.findall(r"Successfully opened dynamic library (\S+)", log)
    missing = re.findall(r"Could not load dynamic library '(.+?)'; dlerror: ([^;\n]+)", log)
    complaints = re.findall(r"^[WEF]\d{4} .*?\] (?!Could not load dynamic)(.+)", log, re.MULTILINE)
    complaints += [reason for name, reason in missing if name.startswith(_DRIVER)]
    if done.returncode:
        complaints.append(f"It ended with status {done.returncode}: {log.strip()[-300:]}")
    return Probe(
        sorted({name for name in opened if not name.startswith(_DRIVER)}),
        {name: reason for name, reason in missing if not name.startswith(_DRIVER)},
        list(dict.fromkeys(complaints)),
    )


def why_no_gpu() -> str:
    """The reason that TensorFlow has no GPU, and the cure."""
    listed, failure = nvidia_smi("name")
    if failure:
        return f"nvidia-smi fails: {failure}\nIf there is a GPU, reinstall its driver or reboot."
    if not listed:
        return (
            "nvidia-smi is missing or lists no GPU. Install NVIDIA's driver; give Docker "
            "--gpus all; ask Slurm for --gres=gpu:1."
        )
    lines = [f"nvidia-smi lists {', '.join(dict.fromkeys(listed.splitlines()))}."]
    if not allowed_gpus():
        visible = os.environ["CUDA_VISIBLE_DEVICES"]
        return f"{lines[0]} CUDA_VISIBLE_DEVICES={visible!r} hides every GPU: unset it."
    found = probe()
    lines += [f"TensorFlow: {text}" for text in (*found.complaints, *found.missing.values())]
    if found.missing:
        lines.append(f"CUDA's libraries are missing. {install_hint('gpu')}")
    else:
        lines.append(
            "CUDA's libraries are there. Check CUDA_VISIBLE_DEVICES and that the driver supports "
            "CUDA 12, and give Docker --gpus all."
        )
    return "\n".join(lines)


class _Status(ctypes.Structure):
    """Room for an absl::Status, and so wide that it is returned through memory, as that is."""

    _fields_ = (("words", ctypes.c_void_p * 4),)


def _look_for_gpus() -> None:
    """Without a driver TensorFlow never gets to its check of the libraries, so we call it."""
    tf.config.list_physical_devices("GPU")
    with contextlib.suppress(OSError):  # The builds for other systems have no CUDA.
        library = ctypes.CDLL(f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2")
        check = library[_LIBRARY_CHECK]
        check.restype = _Status
        check()


if __name__ == "__main__":
    _look_for_gpus()
