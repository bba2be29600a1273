"""What the headers of a 64-byte datagram cost, in copies of the whole frame."""

import unittest

from support.figures import report
from support.harness import BUILD, run

TARGET = 5.0


class Frames(unittest.TestCase):
    def test_headers_cost_a_few_copies(self) -> None:
        lines = run(BUILD / "tests/bench/frames").stdout.splitlines()
        self.assertEqual(len(lines), 3)
        for kind, length, headers, copy in map(str.split, lines):
            ratio = float(headers) / float(copy)
            report(f"{kind} headers / memcpy of the frame", ratio, target=f"at most {TARGET:g}",
                   detail=f"{float(headers):.1f} ns; {float(copy):.1f} ns for {length} bytes")
