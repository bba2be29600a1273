"""One daemon, and a host that changes under it."""

import json
import signal
from pathlib import Path

from support.harness import AS_NOBODY, DEFAULT_DIRECTORY, ctl, ctl_json, run, wait_equal, wait_for
from support.network import LINUX_6_1, MODULES, LabTest, NetworkTest, devices, ip, rdma, veth
from support.reference import CLIENT, KERNEL, check_daemon

BOND = (veth("m0") + veth("m1") + """link add b0 type bond mode active-backup miimon 50
    link set m0 down ; link set m0 master b0 ; link set m1 down ; link set m1 master b0
    link set b0 up ; link add v77 link b0 type vlan id 77 ; link set v77 up
    addr add 10.0.77.1/24 dev v77""")


def with_holders(module):
    """The module, if it is loaded, after all the modules that use it."""
    holders = Path("/sys/module", module, "holders")
    if not holders.exists():
        return []
    return [name for holder in holders.iterdir() for name in with_holders(holder.name)] + [module]


class Modules(NetworkTest):
    def test_devices_whose_modules_load_later(self):
        if loaded := with_holders("ib_core"):
            run("rmmod", *dict.fromkeys(loaded))
        daemon = self.start_daemon()
        run("modprobe", "veth")
        ip(veth("e0", "10.0.0.1/24"))
        wait_equal(lambda: daemon.call("Lookup", target="10.0.0.1")["reason"], "no-rdma-device")
        ctl("--direct", "show")
        self.assertFalse(Path("/sys/module/ib_core").exists(), "looking must load no module")
        run("modprobe", "-a", *MODULES)
        self.addCleanup(rdma, "link del r0")
        rdma("link add r0 type rxe netdev e0")
        daemon.wait_active("10.0.0.1")


class Follow(LabTest):
    def test_failover(self):
        daemon = self.start_daemon()
        ip(BOND)
        rdma("link add r0 type rxe netdev m0 ; link add r1 type rxe netdev m1")

        def answers():
            return [(each["device"], each["state"], each["gid_index"] is not None)
                    for each in daemon.answers("10.0.77.1")]

        wait_equal(answers, [("r0", "active", True), ("r1", "standby", False)])
        ip("link set m0p down")
        wait_equal(answers, [("r1", "active", True), ("r0", "down", False)])
        ip("link set m0p up")
        wait_equal(answers, [("r1", "active", True), ("r0", "standby", False)])
        ip("link set b0 type bond active_slave m0")
        wait_equal(answers, [("r0", "active", True), ("r1", "standby", False)])
        check_daemon(daemon)
        self.assertIn("\nrdmamap_failovers_total 2\n", daemon.ctl("metrics").stdout)
        self.assertRegex(daemon.log(), r"changed 10\.0\.77\.1 on v77: r1:1 .*state standby -> ")

    def test_a_gid_index_that_drifts(self):
        ip(veth("e0", "10.0.0.1/24", "10.0.1.1/24"))
        rdma("link add r0 type rxe netdev e0")
        daemon = self.start_daemon()
        client = self.spawn(CLIENT, daemon.directory)
        wait_equal(lambda: client.ask("lookup 10.0.0.1"), "1 r0 1 1 10.0.0.1")
        job = self.spawn(KERNEL)
        job.ask("bind 10.0.0.1 keep")
        ip("addr del 10.0.0.1/24 dev e0 ; addr add 10.0.0.1/24 dev e0")
        wait_equal(lambda: client.ask("lookup 10.0.0.1"), "1 r0 1 3 10.0.0.1")
        self.assertEqual(client.ask("lookup 10.0.1.1"), "1 r0 1 2 10.0.1.1")
        check_daemon(daemon)

    def test_mac_mtu_and_names(self):
        daemon = self.start_daemon()
        ip(veth("e0", "10.0.0.1/24") + veth("e1", "10.0.1.1/24"))
        rdma("link add r0 type rxe netdev e0 ; link add s0 type siw netdev e1")
        daemon.wait_active("10.0.0.1", "10.0.1.1")
        ip("""link set e0 address 02:00:00:00:00:aa mtu 9000 ; link set e1 address 02:00:00:00:00:bb
              link set e0 down ; link set e0 name fast0 ; link set fast0 up""")
        wait_equal(lambda: daemon.best("02:00:00:00:00:AA", "netdev", "rdma_mtu", "state"),
                   ("fast0", 4096, "active"))
        wait_equal(lambda: daemon.best("10.0.1.1", "mac", "reason"),
                   ("02:00:00:00:00:bb", "bind-refused" if LINUX_6_1 else None))
        rdma("dev set r0 name roce_rail1")
        wait_equal(lambda: daemon.best("10.0.0.1", "device", "state"), ("roce_rail1", "active"))
        check_daemon(daemon)

    def remove_and_add(self, daemon):
        for kind in ("rxe", "siw", "rxe"):
            rdma(f"link add d0 type {kind} netdev e0")
            daemon.wait_active("10.0.0.1")
            ip("addr add 10.0.9.1/24 dev e0")
            daemon.wait_active("10.0.9.1")
            ip("addr del 10.0.9.1/24 dev e0")
            run("rdma", "link", "del", "d0", timeout=20)
            wait_equal(lambda: daemon.answers("10.0.0.1"), [])

    def test_removal_does_not_wait(self):
        ip(veth("e0", "10.0.0.1/24"))
        daemon = self.start_daemon(prefix=tuple(AS_NOBODY), directory=self.directory_of_nobody())
        self.remove_and_add(daemon)
        rdma("link add d0 type rxe netdev e0")
        wait_for(daemon.open_nodes, "open device")
        ip("link del e0")
        wait_equal(devices, [])

    def test_a_daemon_in_a_user_namespace_polls_and_holds_nothing(self):
        daemon = self.start_daemon(prefix=("unshare", "--map-root-user", "--net"))
        inside = ("nsenter", "--net", "--target", daemon.pid)
        ip(veth("e0") + f"link add net1 link e0 netns {daemon.pid} type macvlan")
        run(*inside, "ip", "-batch", "-", stdin="link set net1 up\naddr add 10.0.0.7/24 dev net1\n")
        rdma("link add r0 type rxe netdev e0")
        daemon.wait_active("10.0.0.7")
        self.assertTrue(daemon.call("Status")["daemon"]["polling"])
        daemon.popen.send_signal(signal.SIGSTOP)
        while daemon.open_nodes():  # stopped in the middle of a poll
            daemon.popen.send_signal(signal.SIGCONT)
            daemon.call("Status")
            daemon.popen.send_signal(signal.SIGSTOP)
        run("rdma", "link", "del", "r0", timeout=20)
        daemon.popen.send_signal(signal.SIGCONT)
        wait_equal(lambda: daemon.answers("10.0.0.7"), [])

    def test_a_device_that_cannot_be_opened(self):
        ip(veth("e0", "10.0.0.1/24", "10.0.1.1/24") + "addr del 10.0.0.1/24 dev e0")
        rdma("link add r0 type rxe netdev e0")
        node = next(Path("/dev/infiniband").glob("uverbs*"))
        node.chmod(0o600)
        daemon = self.start_daemon(prefix=tuple(AS_NOBODY), directory=self.directory_of_nobody())
        expected = ctl_json("--direct", "lookup", "10.0.1.1")["answers"][0]
        wait_equal(lambda: daemon.best("10.0.1.1", "gid_index", "state", "rdma_mtu"),
                   (expected["gid_index"], "active", 1024))
        ip("addr add 10.0.2.1/24 dev e0")
        daemon.wait_active("10.0.2.1")
        self.assertEqual(json.loads(daemon.ctl("record").stdout)["devices"][0]["open_error"],
                         "Permission denied")
        node.chmod(0o666)
        wait_equal(lambda: json.loads(daemon.ctl("record").stdout)["devices"][0].get("open_error"), None)
        self.assertFalse(daemon.call("Status")["daemon"]["polling"])

    def test_after_kill_a_client_scans_and_then_returns(self):
        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        daemon = self.start_daemon(directory=DEFAULT_DIRECTORY)
        free, bound = self.spawn(CLIENT), self.spawn(CLIENT, DEFAULT_DIRECTORY)
        wait_equal(lambda: free.ask("lookup 10.0.0.1"), "1 r0 1 1 10.0.0.1")
        self.assertEqual([free.ask("status"), bound.ask("status")], ["daemon", "daemon"])
        daemon.kill()
        ip("addr del 10.0.0.1/24 dev e0 ; addr add 10.0.5.1/24 dev e0")
        self.assertEqual([free.ask("lookup 10.0.0.1"), bound.ask("lookup 10.0.0.1")], ["0", "ESTALE"])
        wait_equal(lambda: free.ask("lookup 10.0.5.1")[:6], "1 r0 1")
        self.assertEqual([free.ask("status"), free.ask("descriptors")], ["scan", "0"])
        self.start_daemon(directory=DEFAULT_DIRECTORY)
        wait_equal(lambda: [free.ask("status"), bound.ask("status")], ["daemon", "daemon"])
        self.assertEqual(bound.ask("local 10.0.5.1"), "1 roce")
