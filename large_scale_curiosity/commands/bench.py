"""Times training, alone or in turn with another program."""

import dataclasses
import json
import signal
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from .. import files
from ..config import Config, NoOptions
from ..errors import UsageError, install_hint
from ..graph.components import REGISTRIES
from ..interfaces import Comm
from ..reports.terminal import note
from ..reports.timing import PHASES
from ..reports.watch import Timing, watch
from ..runtime import devices, hardware, limit, mpi
from ..settings.yaml_files import layered
from .launch import configurer, training_command


def bench(
    updates: int,
    ranks: int,
    against: str | None,
    rounds: int,
    as_json: bool,
    brief: bool,
    config: str | None,
    preset: Sequence[str],
    **flags: Any,
) -> None:
    given = layered(Path(config) if config else None, preset, flags) | {"num_timesteps": 10**15}
    settings = configurer()(given)
    cores = hardware.claim_share(Comm()).cores
    devices.check(settings, note)
    command = _launcher(ranks) + training_command(given)
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that `watch` ends what it started.
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(watch(command, updates))
        if against:
            theirs.append(watch(against, updates))
    report = _summary(ours) | ({} if brief else _breakdown(settings, ours, ranks, cores))
    if theirs:
        report["against"] = _summary(theirs)
        report["ratio"] = report["steps_per_second"] / report["against"]["steps_per_second"]
    print(json.dumps(report) if as_json else _as_text(report))


def _launcher(ranks: int) -> list[str]:
    if ranks == 1:
        return []
    mpiexec = mpi.find_mpiexec()
    if mpiexec is None:
        raise UsageError(f"--ranks needs mpiexec. {install_hint('mpi')}")
    return [mpiexec, "-n", str(ranks)]


def _summary(timings: list[Timing]) -> dict[str, Any]:
    return {
        "steps_per_second": statistics.median(timing.steps_per_second for timing in timings),
        "startup_seconds": statistics.median(timing.startup for timing in timings),
        "peak_gigabytes": max(timing.memory for timing in timings) / 1e9,
    }


def _breakdown(config: Config, timings: list[Timing], ranks: int, cores: int) -> dict[str, Any]:
    """The limit is a step's arithmetic at the peak rate, plus its measured emulation."""
    phases = {p: statistics.median(timing.mean(f"{p}_secs") for timing in timings) for p in PHASES}
    with hardware.keeping_freed_memory():
        peak, flops = limit.peak_flops(config, cores), limit.flops_per_step(config, cores)
        host = limit.host_rate(_with_tiny_network(config), cores)
    steps = ranks * config.envs_per_process * config.rollout_steps
    best = 1 / (flops / peak + phases["emulation"] / steps)
    return {
        "phase_seconds": phases,
        "gflop_per_step": flops / 1e9,
        "peak_gflops": peak / 1e9,
        "limit_steps_per_second": best,
        "share_of_limit": _summary(timings)["steps_per_second"] / best,
        "host_steps_per_second_per_core": host / cores,
    }


def _with_tiny_network(config: Config) -> Config:
    changes = yaml.safe_load((files.DATA / "tiny-network.yaml").read_bytes())
    changes |= {r.options_field: NoOptions() for r in REGISTRIES if r.flag in changes}
    return dataclasses.replace(config, **changes)


def _as_text(report: dict[str, Any]) -> str:
    def basics(summary: dict[str, Any]) -> dict[str, str]:
        return {
            "steps a second": f"{summary['steps_per_second']:,.1f}",
            "start to first rollout": f"{summary['startup_seconds']:.1f} s",
            "peak memory": f"{summary['peak_gigabytes']:.2f} GB",
        }

    lines = basics(report)
    if phases := report.get("phase_seconds"):
        for phase, seconds in phases.items():
            share = seconds / sum(phases.values())
            lines[f"  {phase}"] = f"{seconds:.3g} s an update ({share:.0%})"
        lines["share of the limit"] = (
            "{share_of_limit:.0%} of {limit_steps_per_second:,.0f} steps a second "
            "({gflop_per_step:.3g} GFLOP a step at {peak_gflops:,.0f} GFLOP/s)"
        ).format_map(report)
        host = report["host_steps_per_second_per_core"]
        lines["the host's ceiling"] = f"{host:,.0f} steps a second for each core, on any GPU"
    if "against" in report:
        lines |= {f"other: {name}": text for name, text in basics(report["against"]).items()}
        lines["ours over the other"] = f"{report['ratio']:.2f}×"
    return "\n".join(f"{name:<30} {text}" for name, text in lines.items())
