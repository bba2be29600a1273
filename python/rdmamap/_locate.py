# SPDX-License-Identifier: BSD-2-Clause
"""Where the library and rdma-mapctl are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def locate(name: str, variable: str) -> str:
    """The file that the variable names, or this installation's own, or a name for the system to find."""
    if os.environ.get(variable):
        return os.environ[variable]
    # "make install" leaves links in the package, and "make" leaves the files in the source tree.
    tree = _PACKAGE.parent.parent
    own = (tree / "build" if (tree / "src/lib/librdmamap.map").exists() else _PACKAGE) / name
    return str(own.resolve()) if own.exists() else name
