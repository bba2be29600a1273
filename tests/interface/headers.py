"""The public prototypes, layouts and constants, as the compiler sees them on a 64-bit machine."""

import re
import tempfile
from pathlib import Path
from typing import Iterator

from interface import dwarf
from support.harness import run

TYPES = re.compile(r"rdmamap_")
# Users name the runtime directory and its socket, so those two private macros are promises too.
MACROS = re.compile(r"#define (RDMAMAP_\w+|RUNTIME_DEFAULT_DIR|RUNTIME_SOCKET) (.+)")
# Each release has its own, so the promise is only that they exist.
CHANGING = re.compile(r"RDMAMAP_VERSION(_MAJOR|_MINOR|_PATCH|_AT_LEAST)?")

# Callers allocate these and pass no size, or they lie inside others. The rest may grow at the end.
FIXED_SIZE = {"rdmamap_eth_template", "rdmamap_eth_tag"}


def describe_struct(entry: dwarf.Entry) -> Iterator[str]:
    """A new member in old padding would be garbage from an old caller, so padding is a promise."""
    head, end = dwarf.spell(entry), 0
    for member in entry.children:
        offset = member.number("data_member_location")
        if offset > end:
            yield f"{head}: bytes {end} to {offset - 1} are padding"
        yield f"{head}: {member.name} at {offset} is {dwarf.spell(member.type)}"
        end = offset + member.size()
    if entry.size() > end:
        yield f"{head}: bytes {end} to {entry.size() - 1} are padding"
    if entry.name in FIXED_SIZE:
        yield f"{head}: has {entry.size()} bytes"


def describe_entry(entry: dwarf.Entry) -> Iterator[str]:
    if entry.tag == "variable" and entry.name.startswith("probe_") and entry.type:
        function = entry.type.type
        while function and function.tag == "typedef":
            function = function.type
        yield f"function {entry.name.removeprefix('probe_')}: {dwarf.spell(function)}"
    elif not TYPES.match(entry.name):
        return
    elif entry.tag == "structure_type":
        yield from describe_struct(entry)
    elif entry.tag == "typedef" and entry.name.endswith("_t"):
        yield f"typedef {entry.name} is {dwarf.spell(entry.type)}"
    elif entry.tag == "enumeration_type":
        for value in entry.children:
            yield f"enum {entry.name}: {value.name} is {value.number('const_value')}"


def describe_macros(definitions: str) -> Iterator[str]:
    for name in re.findall(r"#define (\w+)", definitions):
        if CHANGING.fullmatch(name):
            yield f"macro {name} exists"
    for name, value in MACROS.findall(definitions):
        if not CHANGING.fullmatch(name):
            yield f"macro {name} is {value}"


def describe(root: Path) -> Iterator[str]:
    paths = sorted(root.glob("include/**/*.h")) + [root / "src/snapshot/format.h"]
    includes = "".join(f'#include "{path}"\n' for path in paths)
    gcc = ["gcc", "-D_GNU_SOURCE", f"-I{root}/include", f"-I{root}/src", "-xc", "-"]
    yield from describe_macros(run(*gcc, "-E", "-dM", stdin=includes).stdout)
    code = run(*gcc, "-E", stdin=includes).stdout
    functions = set(re.findall(r"\b(rdmamap_\w+) *\((?!\*)", code))
    probes = "".join(f"__typeof__({name}) *probe_{name};\n" for name in functions)
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "probe.o")
        run(*gcc, "-c", "-g", "-fno-eliminate-unused-debug-types", "-o", output,
            stdin=includes + probes)
        for entry in dwarf.read(output):
            yield from describe_entry(entry)
