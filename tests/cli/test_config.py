"""Tests rdma-mapd.conf on a recorded host: its settings, the forms of file that it accepts, and its errors."""

import re
import signal

from support.harness import BUILD, HOSTS, ROOT, TestCase, ctl_json, run, wait_equal, wait_for

ROCE = ("--replay", HOSTS / "mlx5-roce.json")
CLEAN = "# two rails\n[map]\nexclude-devices = mlx5_1, irdma*\nprefer-gid-type = roce-v1\n"
ALIKE = [CLEAN.replace("\n", "\r\n").encode(), CLEAN.replace("\n", "\r").encode(), CLEAN.encode("utf-8-sig"),
         CLEAN.encode("utf-16"), CLEAN.replace("\n", " \t\n\n   ").encode(), CLEAN.replace(" = ", "=").encode(),
         CLEAN.replace(" ", "\u00a0").encode(), CLEAN.rstrip().encode(),
         CLEAN.replace("roce-v1", '"roce-v1"  # old switches').encode(),
         CLEAN.replace(", ", "\nexclude-devices = ").encode(),
         CLEAN.replace("two rails", "a long comment " * 99).encode()]
BAD = [("exclude-device = a", 'unknown key "exclude-device"'), ("prefer-gid-type = v3", "v3"),
       ("exclude-devices mlx5_0", "="), ("[map", "]"), ("exclude-devices = \u201ca\u201d", "quote"),
       ("exclude-devices = " + "mlx5_0 " * 99, "repeat the key")]


class Config(TestCase):
    def answers(self, text, *question, status=0):
        (path := self.tmp / "conf").write_bytes(text)
        return ctl_json(*ROCE, *question, env={"RDMAMAP_CONFIG": str(path)}, status=status)

    def test_settings(self):
        self.assertEqual(self.answers(CLEAN.encode(), "lookup", "10.0.0.1")["answers"][0]["gid_index"], 2)
        for text, excluded in ((CLEAN, "10.0.1.1"), (CLEAN, "mlx5_1"), ("exclude-netdevs = *.100", "10.0.100.1"),
                               ("exclude-netdevs = ens1f0", "10.0.100.1")):
            self.assertEqual(self.answers(text.encode(), "lookup", excluded, status=1)["reason"], "excluded")

    def test_odd_files_read_like_a_clean_one(self):
        expected = self.answers(CLEAN.encode())
        self.assertNotEqual(expected, self.answers(b""))
        for text in ALIKE:
            self.assertEqual(self.answers(text), expected, text)

    def test_the_example_changes_nothing_and_its_settings_are_real(self):
        example = (ROOT / "conf/rdma-mapd.conf").read_bytes()
        self.assertEqual(self.answers(example), self.answers(b""))
        uncommented, count = re.subn(rb"(?m)^#\s*([a-z-]+ =)", rb"\1", example)
        self.assertEqual(count, 5)
        self.assertTrue(self.answers(uncommented)["answers"])

    def test_a_fault_names_its_line(self):
        for line, cause in BAD:
            (path := self.tmp / "conf").write_text(f"[map]\r\n\r\n{line}\r\n")
            errors = run(BUILD / "rdma-mapd", "--check-config", "--config", path, status=2).stderr
            self.assertIn(f"{path}:3: ", errors)
            self.assertIn(cause, errors)
        self.assertIn("No such file", run(BUILD / "rdma-mapd", "--config", self.tmp / "none", status=2).stderr)

    def test_reload(self):
        (path := self.tmp / "conf").write_text("")
        daemon = self.start_daemon(*ROCE, "--config", path)
        path.write_text(CLEAN)
        daemon.popen.send_signal(signal.SIGHUP)
        wait_equal(lambda: daemon.best("10.0.0.1", "gid_index"), (2,))
        path.write_text("prefer-gid-type = roce-v2\nnonsense = 1\n")
        daemon.popen.send_signal(signal.SIGHUP)
        wait_for(lambda: f"{path}:2: " in daemon.log(), "complaint")
        self.assertEqual([daemon.best("10.0.0.1", "gid_index"), daemon.answers("10.0.1.1")], [(2,), []])
