"""The formats that are private to one release. A change of layout must come with a new version."""

import hashlib
import re
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from interface import dwarf
from support.harness import run


class Format(NamedTuple):
    header: str
    types: str  # these types make up the format, with every type that they contain or point to
    macros: str
    digests: dict[str, str]  # of the layout, for each version. Add to these, and never change one.


FORMATS = {
    "RUNTIME_VERSION": Format("snapshot/format.h", "snapshot_|status_", "SNAPSHOT_|STATUS_",
                              {"2": "38fdfb7156c0", "3": "485545f9a562", "4": "47b38e50d026"}),
    "WIRE_VERSION": Format("listen/wire.h", "wire_", "WIRE_|UCMA_ECE_", {"2": "0ae053bb9544", "3": "eab44cdb503a"}),
    "PLUGIN_VERSION": Format("lib/plugin.h", "plugin|snapshot_(header|row|key|flags)", "PLUGIN_|RUNTIME_VERSION",
                             {"2": "ed4f242fe423", "3": "024de3cc8070", "4": "c5bd062c65fd"}),
}
# The members of this one differ between C libraries, and its size does not.
OPAQUE = {"sockaddr_storage"}


def describe_type(entry: Optional[dwarf.Entry], within: tuple[int, ...] = ()) -> Iterator[str]:
    if entry is None or entry.name in OPAQUE or id(entry) in within:
        return
    if entry.tag in ("structure_type", "union_type", "enumeration_type"):
        yield f"{entry.name} has {entry.size()} bytes"
        for member in entry.children:
            place = member.number("const_value" if member.tag == "enumerator" else "data_member_location")
            yield f"{entry.name}: {member.name} at {place} is {dwarf.spell(member.type)}"
    for part in (entry, *entry.children):
        yield from describe_type(part.type, (*within, id(entry)))


def measure(root: Path, name: str) -> tuple[str, str]:
    """The version of a format in the tree at @root, and the digest of its layout."""
    form = FORMATS[name]
    gcc = ["gcc", "-D_GNU_SOURCE", f"-I{root}/include", f"-I{root}/src", "-xc", root / "src" / form.header]
    macros = dict(re.findall(r"#define (\w+) (.+)", run(*gcc, "-E", "-dM").stdout))
    lines = {f"{macro} is {value}" for macro, value in macros.items() if re.match(form.macros, macro) and macro != name}
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "probe.o")
        run(*gcc, "-c", "-g", "-fno-eliminate-unused-debug-types", "-o", output)
        for entry in dwarf.read(output):
            if entry.tag.endswith("_type") and re.match(form.types, entry.name):
                lines.update(describe_type(entry))
    return macros[name].strip('"'), hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:12]


def faults(root: Path) -> dict[str, str]:
    """What has to be done, for each format whose layout is not the one listed for its version."""
    found = {}
    for name, form in FORMATS.items():
        version, digest = measure(root, name)
        if version not in form.digests:
            found[name] = f'Add "{version}": "{digest}" to tests/interface/private.py.'
        elif digest != form.digests[version]:
            found[name] = f"The layout has changed. Raise {name} in src/{form.header}."
    return found
