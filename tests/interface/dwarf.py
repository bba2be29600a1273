"""The types and variables of an object file, from readelf."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from support.harness import run


@dataclass
class Entry:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)
    type: Optional["Entry"] = None

    @property
    def name(self) -> str:
        return self.attributes.get("name", "").rpartition(": ")[2]

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0").split()[0], 0)

    def counts(self) -> list[int]:
        """The dimensions of an array."""
        return [each.number("count") or each.number("upper_bound") + 1 for each in self.children]

    def size(self) -> int:
        if "byte_size" in self.attributes or not self.type:
            return self.number("byte_size")
        size = self.type.size()
        for count in self.counts() if self.tag == "array_type" else []:
            size *= count
        return size


def spell(entry: Optional[Entry]) -> str:
    """A type as text, with qualifiers after what they qualify."""
    if entry is None:
        return "void"
    suffixes = {"pointer_type": " *", "const_type": " const", "atomic_type": " atomic",
                "volatile_type": " volatile", "restrict_type": ""}
    keywords = {"structure_type": "struct ", "union_type": "union ", "enumeration_type": "enum "}
    if entry.tag in suffixes:
        return spell(entry.type) + suffixes[entry.tag]
    if entry.tag == "array_type":
        return spell(entry.type) + "".join(f"[{count}]" for count in entry.counts())
    if entry.tag == "subroutine_type":
        return f"{spell(entry.type)} ({', '.join(spell(each.type) for each in entry.children)})"
    return keywords.get(entry.tag, "") + entry.name


def read(path: Path) -> list[Entry]:
    """What the file's one compilation unit declares."""
    by_offset: dict[int, Entry] = {}
    stack: list[Entry] = []
    for line in run("readelf", "--debug-dump=info", path, env={"LC_ALL": "C"}).stdout.splitlines():
        if found := re.match(r" <(\d+)><(\w+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)", line):
            entry = by_offset[int(found[2], 16)] = Entry(found[3])
            del stack[int(found[1]):]
            if stack:
                stack[-1].children.append(entry)
            stack.append(entry)
        elif found := re.match(r" +<\w+> +DW_AT_(\w+) *: (.*)", line):
            stack[-1].attributes[found[1]] = found[2].strip()
    for entry in by_offset.values():
        if "type" in entry.attributes:
            entry.type = by_offset[int(entry.attributes["type"].strip("<>"), 16)]
    return stack[0].children
