"""rdma-listend's command line and configuration file."""

import re

from support.harness import BUILD, ROOT, TestCase, run
from support.listening import LISTEND

SAMPLE = (ROOT / "tests/fuzz/corpus/listend_config/two-ports").read_text()
SAMPLE_READ = ("nvme: rdma 10.0.0.1:4420 [fd00::1]:4420; backlog 64; wait 5 s; users 0 1001; "
               "groups 2000\nbootstrap: tcp *:18515; backlog 256; wait 3 s\n")


class Configuration(TestCase):
    def check(self, text, *arguments, status=0, encoding="utf-8"):
        path = self.tmp / "listend.conf"
        path.write_bytes(text.encode(encoding))
        done = run(LISTEND, "--check-config", "--config", path, *arguments, status=status)
        return done.stdout + done.stderr

    def test_a_file_is_read_however_it_was_saved(self):
        self.assertEqual(self.check(SAMPLE), SAMPLE_READ)
        self.assertEqual(self.check(SAMPLE.replace("\n", "\r\n"), encoding="utf-16"), SAMPLE_READ)
        loose = SAMPLE.replace("users = root 1001", '  User: "root"  # us\nUSERS=1001,')
        self.assertEqual(self.check(loose.replace("tcp", "TCP")), SAMPLE_READ)

    def test_the_shipped_example_is_valid_once_uncommented(self):
        shipped = (ROOT / "conf/rdma-listend.conf").read_text()
        self.assertIn("no port is declared", self.check(shipped, status=2))
        self.assertEqual(self.check(re.sub(r"(?m)^#(?! |users|groups)", "", shipped)),
                         "rping: rdma *:7174; backlog 256; wait 3 s\n")

    def test_ports_on_the_command_line_add_to_the_file(self):
        self.assertEqual(self.check(SAMPLE, "--port", 7, "--tcp-port=8"),
                         "rdma-7: rdma *:7; backlog 256; wait 3 s\n"
                         "tcp-8: tcp *:8; backlog 256; wait 3 s\n" + SAMPLE_READ)

    def test_a_fault_is_named_with_its_line(self):
        for line, words in (("prot = tcp", 'unknown key "prot"'),
                            ("protocol = udp", "must be rdma or tcp"),
                            ("port = 2", "port is set twice in [p]"),
                            ("backlog = 0", "from 1 to 4096"),
                            ("wait = 3s", "wait, in seconds, must be a whole number"),
                            ("address =", "address is empty"),
                            ("address = 10.0.0.1/24", "no prefix"),
                            ("address = fe80::1%eth0", "link-local"),
                            ("address = 224.0.0.1", "multicast"),
                            ("address = 0.0.0.0 ::ffff:10.0.0.1", "overlaps 0.0.0.0"),
                            ("users = no-such-user", 'no user "no-such-user"'),
                            ("groups = -1", 'no group "-1"')):
            with self.subTest(line):
                message = self.check(f"[p]\nport = 1\n{line}\n", status=2)
                self.assertIn("listend.conf:3: ", message)
                self.assertIn(words, message)

    def test_faults_of_whole_sections(self):
        for text, words in (("port = 1", "outside a section"),
                            ("[4420]\nwait = 1", "[4420] has no port"),
                            ("[a]\nport = 1\n[b]\nport = 1", "[a] and [b] both declare port 1"),
                            ("[a]\nport = 1\n[b]\nport = 1\nprotocol = tcp", "both rdma and tcp"),
                            ("[a]\n" + "users = 1\n" * 257, "too many users"),
                            ("".join(f"[{n}]\nport = {n}\n" for n in range(1, 258)),
                             "too many ports")):
            with self.subTest(words):
                self.assertIn(words, self.check(text, status=2))

    def test_bad_command_lines(self):
        for arguments, words in ((["--port", "0"], "from 1 to 65535"),
                                 (["--tcp-port", "65536"], 'not "65536"'),
                                 (["--port"], "--port needs a value"),
                                 (["--bogus"], "unknown option --bogus"),
                                 (["4420"], 'unexpected argument "4420"'),
                                 (["--port", "7", "--tcp-port", "7"], "both rdma and tcp"),
                                 (["--config", self.tmp / "none"], "No such file")):
            with self.subTest(words):
                self.assertIn(words, run(LISTEND, "--check-config", *arguments, status=2).stderr)

    def test_a_runtime_directory_that_cannot_be_used(self):
        for directory, words in (("no/such", "cannot create"), ("x" * 120, "too long a path")):
            done = run(LISTEND, "--port", 7, "--runtime-dir", self.tmp / directory, status=1)
            self.assertIn(words, done.stderr)

    def test_the_examples_refuse_a_bad_port(self):
        for example in ("echo-server", "echo-worker"):
            for arguments in ([], ["--port", "70000"], ["--port", "7x"]):
                self.assertIn("Usage", run(BUILD / "examples" / example, *arguments, status=2).stderr)
