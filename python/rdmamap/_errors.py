# SPDX-License-Identifier: BSD-2-Clause
"""Defines the package's exceptions. Bad input raises a plain ValueError or TypeError instead."""

from __future__ import annotations


class Error(Exception):
    """The base class. reason is a fixed word, such as "no-gid". message gives the cause and the fix."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.reason})"


class NoAnswer(Error, LookupError):
    """There is no active answer, or env() or rails() refuses. rdma-mapctl(8) lists the reasons."""


class NoMap(Error):
    """The map could not be had from a daemon or from a scan, so nothing is known. The reason is "no-map"."""


class NotInstalled(Error):
    """librdmamap or rdma-mapctl is missing, or does not match this package. The reason is "not-installed"."""
