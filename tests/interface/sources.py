"""Names that show only on live devices or under systemd, and so are read from the source."""

import re
from pathlib import Path
from typing import Iterator

PATTERNS = {
    "reason": r'(?m)^\w*REASON\(\w+, "([\w-]+)"',
    "variable or journal field": r'"(RDMAMAP_[A-Z_]+)"',
    "metric": r'"(rdmamap_[a-z_]+)"',
}
JSON_KEY = r'json_(?:add|begin)_(?:optional_)?(?!null)(\w+)\(\s*[^,()]+,\s*"([\w-]+)"'


def describe(root: Path) -> Iterator[str]:
    text = "".join(path.read_text() for ending in ("[ch]", "def")
                   for path in root.glob(f"src/**/*.{ending}"))
    for kind, pattern in PATTERNS.items():
        yield from (f"{kind} {name}" for name in re.findall(pattern, text))
    yield from (f"json somewhere: {key} is {kind}" for kind, key in re.findall(JSON_KEY, text))
    for path in [*root.glob("systemd/*.service"), *root.glob("systemd/*.socket")]:
        yield f"unit {path.name}"
