"""Prints the figures of benchmarks. A benchmark fails on a wrong result, but never for being slow."""

import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any, Iterable

from support.harness import run, words


def report(name: str, value: object, target: str = "", detail: str = "") -> None:
    shown = f"{value:.3g}" if isinstance(value, float) and value < 1000 else f"{value}"
    print(f"FIGURE {name}: {shown}" + (f" (target: {target})" if target else "")
          + (f" [{detail}]" if detail else ""), flush=True)


def percentile(values: Iterable[float], rank: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


def report_race(name: str, printed: str, target: str, faster: bool = False) -> float:
    """Reports the ratio of the two medians that race.h printed. Returns our median, in nanoseconds."""
    ours, theirs = map(float, printed.split())
    report(name, theirs / ours if faster else ours / theirs, target, f"{ours:.0f} ns against {theirs:.0f} ns")
    return ours


def report_latency(name: str, printed: str, target: str, step: int = 1) -> None:
    """Reports the p99 of a change over the median of a scan, from every step-th line that latency.c printed."""
    changes, scans = zip(*(map(int, line.split()) for line in printed.splitlines()[::step]))
    scan = statistics.median(scans)
    report(name, percentile(changes, 99) / scan, target,
           f"{len(changes)} changes: median {statistics.median(changes) / 1e6:.2f} ms, p99 "
           f"{percentile(changes, 99) / 1e6:.2f} ms; a scan: median {scan / 1e6:.2f} ms, p99 "
           f"{percentile(scans, 99) / 1e6:.2f} ms")


def process_figure(pid: int, name: str) -> int:
    """Returns a number from /proc/PID/status, such as VmRSS in KiB."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0])


def processor_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def seconds(*command: Any) -> float:
    """Times a command that must succeed. Its first word is a path, and its output is thrown away."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.monotonic()
    status = os.waitpid(os.posix_spawn(command[0], words(command), os.environ, file_actions=quiet), 0)[1]
    assert status == 0, command
    return time.monotonic() - start


def instructions(*command: Any, within: str = "", **run_options: Any) -> int:
    """Runs a command as run() does, and counts its instructions, or only those in calls of the function @within."""
    only = [f"--toggle-collect={within}"] if within else []
    with tempfile.NamedTemporaryFile("r") as counts:
        run("valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={counts.name}", *only, *command,
            **run_options)
        return int(counts.read().rpartition("totals:")[2])
