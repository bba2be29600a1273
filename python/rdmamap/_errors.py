# SPDX-License-Identifier: BSD-2-Clause
"""The exceptions. Bad input is a plain ValueError or TypeError."""

from __future__ import annotations


class Error(Exception):
    """reason is a stable word, such as "no-gid"; message has the cause and the fix, for people."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.reason})"


class NoAnswer(Error, LookupError):
    """The map has no active answer, or env refuses. rdma-mapctl(8) lists the reasons."""


class NoMap(Error):
    """No daemon answers and no scan succeeds, so nothing is known. The reason is "no-map"."""


class NotInstalled(Error):
    """librdmamap does not load, or rdma-mapctl does not run. The reason is "not-installed"."""
