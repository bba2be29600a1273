"""The test runner and the check of the layout fail when they should."""

import shutil

from support.harness import ROOT, TestCase, run

SKIPPING = """
import unittest

class Some(unittest.TestCase):
    def test_passes(self):
        pass

    @unittest.skip("no hardware")
    def test_skipped(self):
        pass

    def test_partly_skipped(self):
        with self.subTest(1):
            self.skipTest("not this part")

class Whole(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise unittest.SkipTest("no lab")

    def test_never_starts(self):
        pass
"""


class Runner(TestCase):
    def suite(self, *arguments, no_skips, status):
        (self.tmp / "test_some.py").write_text(SKIPPING)
        return run(ROOT / "tests/run", self.tmp, *arguments, status=status,
                   env={"RDMAMAP_TEST_NO_SKIPS": no_skips}).stdout

    def test_a_skip_is_shown_and_is_not_a_pass(self):
        report = self.suite(no_skips="", status=0)
        self.assertRegex(report, r"(?m)^skip .*test_skipped")
        self.assertRegex(report, r"(?m)^skip .*test_partly_skipped")
        self.assertIn("no hardware", report)
        self.assertIn("no lab", report)
        self.assertRegex(report, r"(?m): 1 passed, 0 failed, 3 skipped$")

    def test_a_skip_fails_where_none_is_allowed(self):
        for pattern in ("test_skipped", "partly", "never_starts"):
            self.suite("-k", "test_passes", "-k", pattern, no_skips="1", status=1)
        self.assertIn("1 passed, 0 failed, 0 skipped",
                      self.suite("-k", "test_passes", no_skips="1", status=0))


class Layers(TestCase):
    def setUp(self):
        super().setUp()
        self.source = shutil.copytree(ROOT / "src", self.tmp / "src")

    def add(self, name, text):
        (self.source / name).parent.mkdir(exist_ok=True)
        with open(self.source / name, "a") as file:
            file.write(text)

    def lint(self, source, *objects, status=1):
        return run(ROOT / "scripts/lint-layers", source, *objects, status=status).stderr

    def test_each_rule_is_checked(self):
        self.assertEqual(self.lint(self.source, status=0), "")
        self.add("util/text.c", '#include "host/host.h"\n')
        self.add("mapd/main.c", '#include "listend/port.h"\n')
        self.add("ctl/commands/lookup.c", '#include "ctl/commands/route.h"\n')
        self.add("doctor/new.c", '#include "ctl/common/status.h"\n')
        self.add("query/target.c", '#include "query/selector.h"\n')
        self.add("extra/new.c", '#include "util/text.h"\n')
        self.add("util/bare.c", "/* SPDX-License-Identifier: BSD-2-Clause */\nint bare;\n")
        self.add("scan/scan.c", "struct plan {\n};\n")
        report = self.lint(self.source)
        for fault in ("util/text uses host/host, which is above it",
                      "mapd/main uses listend/port, of another program",
                      "ctl/commands/lookup uses ctl/commands/route, of another command",
                      "doctor/new uses ctl/common/status, which is above it",
                      "extra is not among the layers", "bare.c does not begin by saying what it is for",
                      "two types are named plan"):
            self.assertIn(fault, report)
        self.assertRegex(report, r"a circle:\n  query/(target|selector)\n  query/(target|selector)\n")

    def test_a_circle_of_calls_needs_no_include(self):
        tree, opening = self.tmp / "calls", "/* Licence. */\n/* Purpose. */\n"
        (tree / "util").mkdir(parents=True)
        (tree / "util/both.h").write_text(opening + "int a(void);\nint b(void);\n")
        for name, other in ("ab", "ba"):
            path = tree / f"util/{name}.c"
            path.write_text(f'{opening}#include "util/both.h"\nint {name}(void) {{ return {other}(); }}\n')
            run("gcc", "-c", f"-I{tree}", "-o", path.with_suffix(".o"), path)
        self.lint(tree, status=0)
        self.assertIn("a circle", self.lint(tree, tree))
