"""Recordings and results of ping as they arrive from other hosts: a banner is skipped, and other text is refused."""

import gzip
import itertools
import json
import lzma

from support.harness import BUILD, CTL, HOSTS, ROOT, TestCase, ctl, ctl_json, run
from support.recorded import gpu_node

BANNER = "Authorised use only.\n  { ~~ cluster ~~ }\nNote: {}\n\nLast login: Tue Dec 29 from 10.0.0.9\n"
BANNER_LINES = BANNER.count("\n")
HINT = "Save the plain output of rdma-mapctl"
# The prefixes of pdsh and clush, without and with a domain, and those of srun -l, which pads its ranks.
LABELS = [("node1: ", "node10: ", "node2: "), ("n-1.example: ", "n-2.example: ", "n-3.example: "),
          (" 1: ", "10: ", " 2: ")]


def labelled(label, text):
    return [label + line for line in text.splitlines(True)]


def mixed(labels, texts):
    turns = itertools.zip_longest(*map(labelled, labels, texts), fillvalue="")
    return "".join(itertools.chain.from_iterable(turns))


class Wrapped(TestCase):
    def setUp(self):
        super().setUp()
        self.texts = [ctl("--replay", "-", "record", stdin=json.dumps(gpu_node(n).host)).stdout for n in (1, 2, 3)]
        self.text = self.texts[0]
        self.lines = self.text.count("\n")
        self.path = self.tmp / "host.json"
        self.replays = [(CTL, "--replay"), (BUILD / "rdma-mapd", "--runtime-dir", self.tmp / "run", "--replay")]

    def save(self, data):
        self.path.write_bytes(data.encode() if isinstance(data, str) else data)
        return self.path

    def assert_read(self, data, expected=None):
        self.assertEqual(ctl("--replay", self.save(data), "record").stdout, expected or self.text)

    def assert_refused(self, data, line, readers=None):
        for reader in readers or (*self.replays, (CTL, "compare")):
            with self.subTest(line=line, reader=reader[1]):
                done = run(*reader, self.save(data), status=2)
                self.assertRegex(done.stderr, f"host.json: line {line}: not JSON: .*{HINT}")
                self.assertEqual(done.stdout, "")

    def test_a_banner_is_skipped(self):
        self.assert_read(BANNER + self.text)
        self.assert_read(BANNER + json.dumps(json.loads(self.text)))
        self.assert_read("---------------\nnode1\n---------------\n" + self.text)
        self.assertEqual(ctl("--replay", "-", "record", stdin=BANNER + self.text).stdout, self.text)
        sample = HOSTS / "mlx4.json"
        self.assert_read(BANNER + sample.read_text(), ctl("--replay", sample, "record").stdout)
        daemon = self.start_daemon("--replay", self.path)
        self.assertEqual(daemon.best("10.3.0.1", "device"), ("mlx4_0",))

    def test_compare_skips_a_banner_before_one_document(self):
        text = json.dumps(json.JSONDecoder().raw_decode((ROOT / "tests/formats/ping-1.json").read_text())[0])
        expected = ctl_json("compare", self.save(text), status=1)
        self.assertEqual(ctl_json("compare", self.save(BANNER + text), status=1), expected)
        (other := self.tmp / "other.json").write_text(BANNER + self.texts[1])
        done = ctl("compare", "--json", self.save(BANNER + self.text), other)
        self.assertEqual(len(json.loads(done.stdout)["hosts"]), 2)
        self.assertIn(f"skipped the text before the JSON in 2 files, such as {self.path}.", done.stderr)
        self.assertEqual(ctl("compare", "--json", self.save(self.text)).stderr, "")

    def test_the_error_of_the_first_of_several_hosts_is_no_banner(self):
        self.assertEqual(len(ctl_json("compare", self.save("\n \n" + "".join(self.texts)))["hosts"]), 3)
        done = ctl("compare", self.save("ssh: node0: No route to host\n" + "".join(self.texts)), status=2)
        self.assertRegex(done.stderr, "host.json: there is other text before the first of several documents")
        self.assertEqual(done.stdout, "")

    def test_as_powershell_saves_them(self):
        for encoding in ("utf-16-le", "utf-16-be", "utf-8"):
            self.assert_read(f"\ufeff{BANNER}{self.text}".replace("\n", "\r\n").encode(encoding))
            self.assert_refused(f"\ufeff{mixed(['node1: '], [self.text])}".encode(encoding), 1)

    def test_utf16_keeps_every_character_or_is_refused(self):
        text = (HOSTS / "mlx5-roce.json").read_text().replace("ens1f0", "\u20ac\U0001f600")
        self.assert_read(text.encode("utf-16"), ctl("--replay", "-", "record", stdin=text).stdout)
        for data in (text.encode("utf-16") + b" ", text.encode("utf-16") + b"\x00\xdc"):
            self.assertIn("cannot read", ctl("--replay", self.save(data), status=2).stderr)

    def test_an_indented_document_is_no_banner(self):
        self.assert_read(" " + "\n".join(line.strip() for line in self.text.splitlines()))

    def test_compressed(self):
        for compress in (gzip.compress, lzma.compress):
            self.assert_refused(compress(self.text.encode()), 1)

    def test_text_after_it(self):
        self.assert_refused(self.text + "logout\n", self.lines + 1)
        self.assert_refused(BANNER + self.text + "Connection to node1 closed.\n", BANNER_LINES + self.lines + 1)
        self.assert_refused(self.text + BANNER + self.texts[1], self.lines + 1)

    def test_a_banner_line_that_starts_with_a_brace(self):
        self.assert_refused("Welcome\n{ ~~ cluster ~~ }\n" + self.text, 2)
        self.assert_refused('{"level":"info","msg":"pull"}\n' + self.text, 2, self.replays)

    def test_the_prefixes_of_launchers(self):
        for labels in LABELS:
            self.assert_refused(mixed(labels[:1], [self.text]), 1)
            self.assert_refused(mixed(labels, self.texts), 1)

    def test_a_replay_does_not_take_the_first_of_several_hosts(self):
        self.assert_refused("".join(self.texts), self.lines + 1, self.replays)

    def test_a_damaged_document_is_not_skipped_as_a_banner(self):
        for damaged in (mixed(["node1: "], [self.text]), "Password: " + self.text, "x" + self.text[900:]):
            self.assert_refused(damaged + self.texts[1], 1)
        self.assert_refused(gzip.compress(self.text.encode()) + b"\n" + self.texts[1].encode(), 1)
        self.assert_refused(" {\n" + self.text, 2)

    def test_a_banner_alone_is_not_an_empty_file(self):
        self.assert_refused(BANNER, 1)

    def test_other_faults_do_not_get_the_hint(self):
        for text, cause in ((BANNER + self.text[:900], "ends too early"), ("{}\n", "format")):
            said = ctl("--replay", "-", stdin=text, status=2).stderr
            self.assertRegex(said, f"{cause}|not a recording")
            self.assertNotIn(HINT, said)
