"""A build of release 0.1.0, from git, to run beside today's."""

import os
import shutil
from pathlib import Path
from typing import Any, Optional

from support.harness import BUILD, ROOT, run

FIRST_RELEASE = "4153af85e0b73eda766a1df14e78db106f7ca831"
TOOL = "tests/tools/answer"
FIRST_BUILD = BUILD / "releases/first/build"
FIRST_PACKAGES = FIRST_BUILD / "deb"


def cut_to(value: Any, like: Any) -> Any:
    """The value without the keys that were added since @like was written."""
    if isinstance(like, dict) and isinstance(value, dict):
        return {key: cut_to(value[key], like[key]) for key in like if key in value}
    if isinstance(like, list) and isinstance(value, list) and len(like) == len(value):
        return [cut_to(*pair) for pair in zip(value, like)]
    return value


def make(tree: Path, *targets: str, env: Optional[dict[str, str]] = None) -> None:
    """Without optimisation, for speed; and in a make of its own, whatever make runs the tests."""
    run("make", "-s", "-C", tree, f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0", "WERROR=", *targets,
        env={"MAKEFLAGS": "", **(env or {})}, timeout=600)


def build(tree: Path) -> Path:
    (tree / TOOL).parent.mkdir(parents=True, exist_ok=True)
    for name in (f"{TOOL}.c", "tests/tools/words.h"):
        shutil.copy2(ROOT / name, tree / name)
    make(tree, "all", f"build/{TOOL}", "build/tests/tools/client")
    return tree / "build"


def first_source() -> Path:
    tree = FIRST_BUILD.parent
    if not (tree / "debian").exists():
        found = run("git", "-C", ROOT, "cat-file", "-e", FIRST_RELEASE, status=None)
        assert found.returncode == 0, f"this needs a git clone with commit {FIRST_RELEASE}"
        tree.mkdir(parents=True, exist_ok=True)
        run("git", "-C", ROOT, "archive", "-o", tree / "source.tar", FIRST_RELEASE)
        run("tar", "-C", tree, "-xf", tree / "source.tar")
    return tree


def first_release() -> Path:
    return build(first_source())


def prepare_upgrade() -> None:
    """The packages of release 0.1.0, by its own rules, and its programs that use them."""
    tree = first_source()
    if not (FIRST_PACKAGES / "built").exists():
        make(tree, "deb", env={"DEB_BUILD_OPTIONS": "nocheck noautodbgsym noopt"})
    make(tree, "build/tests/tools/client", "build/examples/echo-worker")
