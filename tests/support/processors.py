"""The guest's processors: tests/run leaves one online, except during a test that is marked @races.

Two emulated processors spin on each other's locks and calls. While the host runs only one of them,
as it often does with two guests, a test takes several times as long as on one.
"""

import os
import unittest
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def races(test: T) -> T:
    """Marks a test, or a class of them, that needs things to happen at the same instant."""
    test.races = True
    return test


def set_online(online: bool) -> None:
    """Every processor but the first."""
    assert os.environ.get("OUT") == "/lab", "only a guest's processors may be switched"
    for switch in Path("/sys/devices/system/cpu").glob("cpu[1-9]*/online"):
        switch.write_text(str(int(online)))
    # A test that restores its affinity can have seen only the processors that were online.
    os.sched_setaffinity(0, range(os.cpu_count()))


def prepare_for(test: unittest.TestCase) -> None:
    method = getattr(test, test.id().rpartition(".")[2], None)
    set_online(hasattr(test, "races") or hasattr(method, "races"))
