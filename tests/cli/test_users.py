"""rdma-mapctl users, where there is no kernel to ask."""

from support.harness import HOSTS, TestCase, ctl

HOST = HOSTS / "mlx5-roce.json"


class Users(TestCase):
    def test_a_recording_is_refused(self):
        daemon = self.start_daemon("--replay", HOST)
        for done, way_out in ((ctl("--replay", HOST, "users", "--json", status=2), "without --replay"),
                              (daemon.ctl("users", status=2), "with --direct")):
            self.assertEqual(done.stdout, "")
            self.assertRegex(done.stderr, f"which a recording cannot stand for.*{way_out}")

    def test_the_fields_are_its_own(self):
        self.assertIn('"gid_index". The fields are: pid command kind device port local peer state count problem',
                      ctl("users", "-o", "pid,gid_index", status=2).stderr)
