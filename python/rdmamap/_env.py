# SPDX-License-Identifier: BSD-2-Clause
"""Settings for a consumer. The rules are in rdma-mapctl, so this runs it."""

from __future__ import annotations

import json
import logging
import os
import socket
import subprocess
from typing import Any, Iterable, Iterator, Mapping, Sequence

from . import _text
from ._errors import NoAnswer, NoMap, NotInstalled
from ._filters import EnvOptions, choice, given
from ._locate import locate
from ._target import Target, target_text

_OK, _NO_ANSWER, _BAD_INPUT = 0, 1, 2


def _option(name: str, value: object) -> str:
    """The text of another type, such as a list, would pass for a name or a pattern that matches nothing."""
    if not isinstance(value, (str, int, float)):
        raise TypeError(f"{name} must be a str or a number, not {type(value).__name__}")
    return f"--{name.replace('_', '-')}={value}"


def _options(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in given(options, EnvOptions.__annotations__).items():
        if name == "family":
            yield "-4" if choice(name, value) == socket.AF_INET else "-6"
        elif name == "gid":
            yield f"--gid={_text.parse_gid(value).hex()}"
        elif name == "exclude" and isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
            yield from (_option(name, each) for each in value)
        else:
            yield _option(name, value)


def _run(arguments: Sequence[str]) -> Any:
    program = locate("rdma-mapctl", "RDMAMAP_MAPCTL")
    try:
        done = subprocess.run([program, "env", "--json", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    except (FileNotFoundError, PermissionError) as error:
        raise NotInstalled("not-installed", f"Cannot run {program}: {error.strerror}. Install rdma-mapctl, or set "
                           "RDMAMAP_MAPCTL to its path.") from None
    complaint = os.fsdecode(done.stderr).strip() or f"{program} ended with status {done.returncode}."
    if done.returncode == _BAD_INPUT:
        raise ValueError(complaint)
    if done.returncode not in (_OK, _NO_ANSWER) or not done.stdout:
        raise NoMap("no-map", complaint)
    return json.loads(done.stdout)


def ask_env(runtime_dir: str | None, consumer: str, targets: Sequence[Target],
            options: Mapping[str, object]) -> dict[str, str]:
    if not isinstance(consumer, str):
        raise TypeError(f'the consumer must be a str, such as "nccl" or "nccl,ucx", not {type(consumer).__name__}')
    source = [f"--runtime-dir={runtime_dir}"] if runtime_dir else []
    report = _run([*source, *_options(options), "--", consumer, *map(target_text, targets)])
    for line in (*report.get("left_out", ()), *report.get("notes", ())):
        logging.getLogger("rdmamap").warning("%s", line)
    if "reason" in report:
        raise NoAnswer(report["reason"], "\n".join([report["message"], *report.get("choices", ())]))
    if report["arguments"]:
        raise ValueError(f"{consumer} takes options and not variables: run it with rdma-mapctl exec")
    return {name: _text.unescape(value) for name, value in report["settings"].items()}
