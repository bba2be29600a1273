"""The daemon on a real kernel without RDMA: its life, and what it survives."""

import contextlib
import os
import random
import resource
import shutil
import signal
import socket
from pathlib import Path

from support.harness import BUILD, DEFAULT_DIRECTORY, ctl, ctl_json, run, wait_equal, wait_for
from support.network import NetworkTest, batch, ip, veth
from support.reference import CLIENT

READERS = BUILD / "tests/tools/readers"
KNOWN = "1 - -1 -1 10.0.0.1"


def many(count, verb="add"):
    return "".join(f"addr {verb} 10.1.{i // 250}.{i % 250}/32 dev e0 label e0:{i % 250}\n" for i in range(count))


class DaemonTest(NetworkTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24"))

    def wait_current(self, daemon):
        """On the socket and in the file."""
        def differs():
            scanned = ctl_json("--direct")["answers"]
            return (daemon.call("List")["answers"] != scanned
                    or daemon.ctl("--json", status=None).stdout != ctl("--json", "--direct").stdout)

        wait_for(lambda: daemon.ready() and not differs(), "current map")


class Life(DaemonTest):
    def test_it_follows_links_and_addresses(self):
        daemon = self.start_daemon()
        for step in ("addr add 10.0.0.2/24 dev e0 label e0:a", "addr add fd00::1 peer fd00::2 dev e0",
                     "link add br0 type bridge ; link set e0 master br0", "link set e0 nomaster",
                     "link set e0 down ; link set e0 name e9 mtu 1400", "link del e9 ; " + veth("e0")):
            before = daemon.call("List")
            ip(step)
            self.wait_current(daemon)
            self.assertTrue("master" in step or daemon.call("List") != before, step)

    def test_one_instance_for_each_directory(self):
        daemon = self.start_daemon()
        self.assertIn("another rdma-mapd serves",
                      run(BUILD / "rdma-mapd", "--runtime-dir", daemon.directory, status=1).stderr)
        self.wait_current(daemon)
        self.assertEqual(daemon.stop(), 0)
        self.assertIn("has ended", daemon.ctl(status=3).stderr)

    def test_it_is_ready_with_a_map_and_does_not_scan_when_idle(self):
        notices = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        notices.bind(str(self.tmp / "notify"))
        notices.settimeout(30)
        self.spawn(BUILD / "rdma-mapd", env={"NOTIFY_SOCKET": str(self.tmp / "notify")})
        self.assertEqual(notices.recv(99), b"READY=1")
        self.assertEqual(ctl_json("status")["source"], "daemon")
        scans = []
        while len(scans) < 3 or len(set(scans[-3:])) > 1:  # the new link settles first
            self.assertEqual(notices.recv(99), b"WATCHDOG=1")
            scans.append(ctl_json("status")["daemon"]["scans"])
            self.assertLess(len(scans), 8, scans)

    def test_another_namespace_is_not_answered_from_this_map_unasked(self):
        self.start_daemon(directory=DEFAULT_DIRECTORY)
        elsewhere = ("unshare", "--net")
        self.assertEqual(ctl_json("lookup", "10.0.0.1", prefix=elsewhere, status=1)["reason"], "not-local")
        self.assertEqual(self.spawn(*elsewhere, CLIENT).ask("local 10.0.0.1"), "0 ")
        self.assertEqual(self.spawn(*elsewhere, CLIENT, DEFAULT_DIRECTORY).ask("local 10.0.0.1"), "1 ")
        self.assertEqual(self.spawn(CLIENT).ask("forked 10.0.0.1 unshare"), "0")

    def test_a_recording_gives_the_map_that_the_host_gave(self):
        name = b'"\'$(x);\xff'.decode(errors="surrogateescape")
        run("ip", "link", "add", name, "type", "bridge")
        self.addCleanup(run, "ip", "link", "del", name)
        run("ip", "addr", "add", "10.0.5.1/24", "dev", name)
        daemon = self.start_daemon()
        replayed = ctl_json("--replay", "-", "show", "10.0.0.0/8", stdin=daemon.ctl("record").stdout, status=None)
        self.assertEqual(replayed["answers"], daemon.call("List", target="10.0.0.0/8")["answers"])
        self.assertEqual((replayed["replay"], replayed["synthetic"]), (True, False))
        self.assertEqual(daemon.call("List", netdev='"\'$(x);\\xff')["answers"][0]["address"], "10.0.5.1")


class Faults(DaemonTest):
    def test_a_netlink_overrun(self):
        daemon = self.start_daemon()
        daemon.popen.send_signal(signal.SIGSTOP)
        ip(many(4000))
        daemon.popen.send_signal(signal.SIGCONT)
        self.wait_current(daemon)
        self.assertGreater(daemon.counter("overruns"), 0)

    def churn(self):
        (script := self.tmp / "churn").write_text(batch(many(400) + many(400, "del")))
        return self.spawn("sh", "-c", 'while ip -batch "$0" && [ -e "$0" ]; do :; done', script), script

    def test_dumps_that_changes_interrupt(self):
        ip(many(3000).replace("10.1.", "10.2."))
        daemon = self.start_daemon()
        churn, script = self.churn()
        wait_for(lambda: daemon.ready() and daemon.counter("interrupted_dumps"), "interrupted dump")
        script.rename(self.tmp / "done")
        churn.wait()
        self.wait_current(daemon)

    def test_kill_at_random_moments_shows_nobody_half_a_map(self):
        chance = random.Random(1)
        readers = self.spawn(READERS, self.tmp / "run", 4, 2)
        churn, script = self.churn()
        for _ in range(25):
            daemon = self.start_daemon()
            seen = int(readers.ask("").split()[3]) + chance.randrange(20)
            wait_for(lambda: int(readers.ask("").split()[3]) >= seen, "new maps")
            daemon.kill()
        script.rename(self.tmp / "done")
        churn.wait()
        lookups, no_map, wrong, _ = map(int, readers.ask("").split())
        self.assertEqual(wrong, 0)
        self.assertGreater(lookups, no_map)
        readers.popen.stdin.close()
        self.assertEqual(readers.wait(), 0)

    def test_a_stopped_daemon_is_not_believed_for_long(self):
        daemon = self.start_daemon(directory=DEFAULT_DIRECTORY)
        free, bound = self.spawn(CLIENT), self.spawn(CLIENT, DEFAULT_DIRECTORY)
        self.assertEqual([free.ask("status"), bound.ask("lookup 10.0.0.1 2")], ["daemon", KNOWN])
        daemon.popen.send_signal(signal.SIGSTOP)
        ip("addr del 10.0.0.1/24 dev e0")
        wait_equal(lambda: bound.ask("lookup 10.0.0.1 2"), "ESTALE")
        self.assertEqual([free.ask("lookup 10.0.0.1 2"), free.ask("status")], ["0", "scan"])
        self.assertIn("stopped or hangs", daemon.ctl(status=3).stderr)
        daemon.popen.send_signal(signal.SIGCONT)
        self.assertEqual(wait_for(lambda: bound.ask("lookup 10.0.0.1 2").replace("ESTALE", ""), "map"), "0")
        wait_equal(lambda: free.ask("status"), "daemon")

    def test_a_full_directory(self):
        (small := self.tmp / "small").mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", small)
        self.addCleanup(run, "umount", "--lazy", small)
        daemon = self.start_daemon(directory=small)
        client = self.spawn(CLIENT, small)
        self.assertEqual(client.ask("lookup 10.0.0.1 2"), KNOWN)
        with contextlib.suppress(OSError):
            (small / "filler").write_bytes(bytes(1 << 20))
        ip(many(50))
        wait_equal(lambda: client.ask("lookup 10.0.0.1 2"), "ESTALE")
        wait_for(lambda: "No space left" in daemon.log(), "complaint")
        wait_for(lambda: daemon.call("List", target="10.1.0.49")["answers"], "answer on the socket")
        (small / "filler").unlink()
        wait_equal(lambda: client.ask("lookup 10.1.0.49 2"), "1 - -1 -1 10.1.0.49")

    def test_a_deleted_directory(self):
        daemon = self.start_daemon()
        client = self.spawn(CLIENT, daemon.directory)
        self.assertEqual(client.ask("lookup 10.0.0.1 2"), KNOWN)
        shutil.rmtree(daemon.directory)
        ip("addr add 10.0.0.2/24 dev e0")
        wait_equal(lambda: client.ask("lookup 10.0.0.2 2"), "1 - -1 -1 10.0.0.2")
        self.wait_current(daemon)

    def test_descriptors_run_out(self):
        daemon = self.start_daemon()
        client = self.spawn(CLIENT, daemon.directory)
        limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        waiting = self.enterContext(socket.socket(socket.AF_UNIX))
        waiting.connect(str(daemon.directory / "control"))
        ip("addr del 10.0.0.1/24 dev e0")
        wait_equal(lambda: client.ask("lookup 10.0.0.1 2"), "ESTALE")
        wait_for(lambda: "Too many open files" in daemon.log(), "complaint")
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
        wait_equal(lambda: client.ask("lookup 10.0.0.1 2"), "0")
        self.wait_current(daemon)

    def test_clients_leave_the_descriptors_that_a_scan_needs(self):
        daemon = self.start_daemon(prefix=("prlimit", "--nofile=64"))
        for _ in range(100):
            self.enterContext(socket.socket(socket.AF_UNIX)).connect(str(daemon.directory / "control"))
        ip("addr add 10.0.0.2/24 dev e0")
        wait_equal(lambda: daemon.ctl("show", "10.0.0.2", "-o", "netdev", status=None).stdout, "e0\n")
        self.assertLess(len(os.listdir(Path("/proc", str(daemon.pid), "fd"))), 48)
