"""Shows whether this machine is ready to train, in the words that a bug report needs."""

import contextlib
import csv
import importlib.metadata
import importlib.util
import io
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..config import Config
from ..errors import RunError, install_hint
from ..interfaces import Array, Comm
from ..runtime import cuda, devices, hardware, mpi
from ..store.folder import versions
from .train import train

# The headline command, made small.
_FLAGS: dict[str, Any] = {
    "env": "BreakoutNoFrameskip-v4",
    "feat_learning": "idf",
    "envs_per_process": 8,
    "nsteps_per_seg": 16,
    "nminibatches": 2,
    "nepochs": 1,
    "shuffle": False,
    "num_timesteps": 1,
}
# The log's columns that come before the update's first step.
_COLUMNS = (
    "rew_mean advmean advstd retmean retstd vpredmean vpredstd "
    "opt_vf opt_ent opt_aux opt_dyn_loss opt_feat_var"
).split()
# Those with which the tests hold us to the 2018 program.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE, _CHANGE_TOLERANCE = 1e-4, 1e-6, 3e-2
# By name, since others that start alike hold secrets, and this output gets posted.
_VARIABLES = (
    "CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH MPI4PY_LIBMPI NVIDIA_TF32_OVERRIDE "
    "TF_DETERMINISTIC_OPS TF_ENABLE_ONEDNN_OPTS TF_FORCE_GPU_ALLOW_GROWTH TF_XLA_FLAGS XLA_FLAGS"
).split()
_MPI_SECONDS = 20
_TWO_RANKS = f"""
from {mpi.__name__} import connect, describe
comm = connect()
if comm.rank == 0:
    print(describe(comm))
"""


@dataclass(frozen=True)
class _Update:
    folder: Path
    log: dict[str, float]
    weights: dict[str, Array]


class _Report:
    """Prints each line as soon as it is known, so that a crash leaves those before it."""

    def __init__(self, comm: Comm) -> None:
        self._prints = comm.rank == 0
        self.failed: list[str] = []

    def add(self, name: str, text: str, passed: bool = True) -> None:
        if not passed:
            self.failed.append(name)
            text = f"FAILED: {text}"
        if self._prints:
            print(f"{name:<12} " + text.replace("\n", "\n" + " " * 13), flush=True)


def check(device: str) -> None:
    comm = mpi.connect()
    report, config = _Report(comm), Config(device=device)
    share = hardware.claim_share(comm)
    if comm.rank == 0:
        _describe_machine(report, share)
        _describe_cuda(report)
        _describe_emulator(report)
        _check_mpi(report, comm)
    devices.check(config, lambda reason: report.add("GPU", reason, passed=False), comm)
    chosen = comm.all_gather(devices.choose(config))
    report.add("device", ", ".join(each.name for each in chosen))
    with _shared_folder(comm) as folder:
        began = time.monotonic()
        first = _update(folder / "first", device)
        losses = ", ".join(f"{name} {first.log[name]:.6g}" for name in ("opt_aux", "opt_dyn_loss"))
        report.add("update", f"Breakout with idf, in {time.monotonic() - began:.0f} s: {losses}")
        if all(each.on_gpu for each in chosen):
            _check_gpu(report, first)
        comm.all_gather(None)  # Every rank has finished with the folder.
    if report.failed and comm.rank == 0:
        raise RunError(f"These checks failed: {', '.join(report.failed)}.")
    report.add("result", f"ready to train on the {'GPU' if chosen[0].on_gpu else 'processor'}")


def _describe_machine(report: _Report, share: hardware.Share) -> None:
    memory = f"{share.memory / 1e9:.1f} GB free"
    report.add("machine", f"{platform.platform()}, cores: {share.cores}, {memory}")
    report.add("versions", ", ".join(f"{name} {number}" for name, number in versions().items()))
    names = [name for name in _VARIABLES if name in os.environ]
    report.add("variables", "\n".join(f"{name}={os.environ[name]}" for name in names) or "none")


def _describe_cuda(report: _Report) -> None:
    listed, failure = cuda.nvidia_smi("index,name,driver_version,memory.free")
    heading = "index, name, driver, MiB free\n"
    report.add("nvidia-smi", heading + listed if listed else failure or "no GPU")
    found = cuda.probe()
    lines = {"opened": found.opened, "missing": list(found.missing)}
    text = "\n".join(f"{word}: {' '.join(names)}" for word, names in lines.items() if names)
    report.add("CUDA", text or "\n".join(["TensorFlow tried no library.", *found.complaints]))


def _describe_emulator(report: _Report) -> None:
    if importlib.util.find_spec("atari_py"):
        text = f"atari-py {importlib.metadata.version('atari-py')}; the paper's is 0.1.1"
    else:
        text = (
            f"ale-py {importlib.metadata.version('ale-py')}, whose frames are not the paper's on "
            f"most games.\n{install_hint('paper')}"
        )
    report.add("emulator", text)


def _check_mpi(report: _Report, comm: Comm) -> None:
    """A lone process starts two ranks, to see that they find each other."""
    if comm.size > 1:
        report.add("MPI", mpi.describe(comm))
    elif "SLURM_JOB_ID" in os.environ:  # mpiexec would wait for the cores that this shell holds.
        report.add("MPI", "not tried. Within a Slurm job, run: srun --mpi=pmi2 curiosity check")
    elif (mpiexec := mpi.find_mpiexec()) is None:
        report.add("MPI", f"no mpiexec, which one process does not need. {install_hint('mpi')}")
    else:
        words = [mpiexec, "-n", "2", sys.executable, "-c", _TWO_RANKS]
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(words, stdin=subprocess.DEVNULL, text=True, **pipes) as ranks:
            try:
                lines = ranks.communicate(timeout=_MPI_SECONDS)[0].strip().splitlines()
            except subprocess.TimeoutExpired:
                ranks.terminate()  # Unlike a kill, this lets it end its ranks.
                lines = [f"two ranks did not meet within {_MPI_SECONDS} s"]
        shown = lines[-10:] if ranks.returncode else lines[-1:]
        report.add("MPI", "\n".join([f"{mpiexec} -n 2:", *shown]), ranks.returncode == 0)


@contextlib.contextmanager
def _shared_folder(comm: Comm) -> Iterator[Path]:
    """Ranks on other hosts cannot read our /tmp, so theirs is in the working folder."""
    with contextlib.ExitStack() as cleanup:

        def make() -> str:
            parent = Path.cwd() if comm.size > 1 else None
            return cleanup.enter_context(tempfile.TemporaryDirectory("-check", dir=parent))

        yield Path(mpi.from_root(comm, make))


def _update(folder: Path, device: str, **flags: Any) -> _Update:
    with contextlib.redirect_stdout(io.StringIO()):
        agent, _ = train(logdir=folder, device=device, **_FLAGS, **flags)
    with contextlib.closing(agent), (folder / "progress.csv").open() as file:
        variables = agent.graph.get_collection("trainable_variables")
        weights = agent.session.run({variable.op.name: variable for variable in variables})
        (row,) = csv.DictReader(file)
    return _Update(folder, {name: float(row[name]) for name in _COLUMNS}, weights)


def _check_gpu(report: _Report, start: _Update) -> None:
    """Takes one more update from `start` three times: twice on the GPU, once on the processor."""

    def update(name: str, device: str) -> _Update:
        return _update(start.folder.with_name(name), device, restore=str(start.folder))

    with devices.host_operations() as on_host:
        gpu = update("gpu", "gpu")
    kinds, examples = Counter(on_host.values()), {kind: name for name, kind in on_host.items()}
    lines = [f"{count} × {kind}, such as {examples[kind]}" for kind, count in kinds.most_common()]
    report.add("on the host", "\n".join(lines) or "no operation")

    again = update("again", "gpu")
    differing = [n for n, w in gpu.weights.items() if not np.array_equal(w, again.weights[n])]
    differing += [name for name, value in gpu.log.items() if value != again.log[name]]
    text = f"{len(differing)} differ, such as {differing[0]}" if differing else "to the bit"
    report.add("repeats", text, not differing)

    errors = _errors(start, gpu, update("cpu", "cpu"))
    worst = max(errors, key=lambda name: np.nan_to_num(errors[name], nan=np.inf))
    text = f"the largest difference, in {worst}, is {errors[worst]:.2g} of its tolerance"
    report.add("against CPU", text, errors[worst] <= 1)


def _errors(start: _Update, gpu: _Update, cpu: _Update) -> dict[str, float]:
    """The difference in each column and each variable's change, over its tolerance."""
    errors = {}
    for name, value in cpu.log.items():
        tolerance = max(_RELATIVE_TOLERANCE * abs(value), _ABSOLUTE_TOLERANCE)
        errors[name] = abs(gpu.log[name] - value) / tolerance
    for name, weights in cpu.weights.items():
        change = float(np.linalg.norm(weights - start.weights[name]))
        tolerance = max(_CHANGE_TOLERANCE * change, _ABSOLUTE_TOLERANCE)
        errors[name] = float(np.linalg.norm(gpu.weights[name] - weights)) / tolerance
    return errors
