"""The Python package of this tree, over the build under test."""

import os
import sys
import unittest
from unittest import mock

from support.harness import BUILD, CTL, ROOT

sys.path.insert(0, str(ROOT / "python"))

import rdmamap  # noqa: E402

__all__ = ["rdmamap", "use_module"]


def use_module(test: unittest.TestCase) -> None:
    """Sets the environment of this process, and of the Python programs that it starts, until the test ends."""
    test.enterContext(mock.patch.dict(os.environ, PYTHONPATH=str(ROOT / "python"), PYTHONDONTWRITEBYTECODE="1",
                                      RDMAMAP_LIBRARY=str(BUILD / "librdmamap.so.1"), RDMAMAP_MAPCTL=str(CTL)))
