"""make uninstall on a running system, and a prefix that systemd does not know. These run last."""

from pathlib import Path

from support.harness import AS_NOBODY, DEFAULT_FOLDER, run
from support.services import PREFIX, ServiceTest, main_pid, make, systemctl


class Uninstall(ServiceTest):
    def check_gone(self, prefix):
        left = [path for folder in ("bin", "sbin", "lib/systemd/system", "lib/sysusers.d")
                for path in (prefix / folder).glob("rdma-*")]
        left += [path for pattern in ("rdma-map*", "rdma-listend*")
                 for path in Path("/etc/systemd/system").rglob(pattern)]
        self.assertEqual(left, [])
        self.assertEqual(systemctl("list-units", "--no-legend", "rdma-map*"), "")

    def test_it_stops_the_service_and_another_prefix_works_too(self):
        self.assertIn(b"/usr/local/lib/librdmamap.so.1", Path("/etc/ld.so.cache").read_bytes())
        systemctl("enable", "--no-reload", "--now", "rdma-mapd")
        make("uninstall")
        self.check_gone(PREFIX)
        self.assertNotIn(b"librdmamap", Path("/etc/ld.so.cache").read_bytes())

        other = Path("/opt/rdma")
        make("install", f"PREFIX={other}")
        systemctl("start", "rdma-mapd")
        self.assertEqual(Path(f"/proc/{main_pid('rdma-mapd')}/exe").resolve(),
                         other / "sbin/rdma-mapd")
        run(*AS_NOBODY, other / "bin/rdma-mapctl", "--runtime-dir", DEFAULT_FOLDER, "status")
        make("uninstall", f"PREFIX={other}")
        self.check_gone(other)
