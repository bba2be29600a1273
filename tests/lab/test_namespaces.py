"""Containers: each gets its own GID entry, never the host's or a neighbour's."""

from support.advice import report
from support.harness import AS_NOBODY, DEFAULT_DIRECTORY, ctl, ctl_json, run, wait_equal, wait_for
from support.network import EXCLUSIVE, LINUX, LabTest, devices, ip, rdma, veth
from support.reference import CLIENT, check_daemon, disagreements


def inside(name):
    return ("ip", "netns", "exec", name)


def add_pod(name, address, netdev="net1"):
    ip(f"netns add {name} ; link add {netdev} link e0 netns {name} type macvlan mode bridge")
    ip(f"link set {netdev} addrgenmode none ; link set {netdev} up\n"
       f"addr add {address}/24 dev {netdev}", name)


def best(name, address, fields="state,reason,gid_index"):
    return ctl("lookup", address, "-o", fields, prefix=inside(name), status=None).stdout.strip()


class Namespaces(LabTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.2.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        self.daemon = self.start_daemon(directory=DEFAULT_DIRECTORY)
        self.daemon.wait_active("10.2.0.1")

    def test_pods_with_a_macvlan(self):
        add_pod("neighbour", "10.2.0.6")
        add_pod("pod", "10.2.0.7")
        add_pod("copy", "10.2.0.1", "net2")
        if EXCLUSIVE:
            self.assertEqual(ctl_json("lookup", "10.2.0.7", prefix=inside("pod"), status=1)["reason"],
                             "no-rdma-device")
            return
        wait_equal(lambda: best("copy", "10.2.0.1"), "active - 4")
        self.assertEqual(best("pod", "10.2.0.7"), "active - 3")
        client = self.spawn(*inside("pod"), CLIENT)
        self.assertEqual([client.ask(line) for line in ("list", "status", "lookup 10.2.0.1")],
                         ["1 10.2.0.7/3", "scan", "0"])
        self.assertEqual(disagreements(ctl_json(prefix=inside("pod"))["answers"], inside("pod")), [])
        self.assertEqual(self.daemon.best("10.2.0.1", "gid_index", "ambiguous"), (1, False))
        self.assertRegex(ctl("compat", "show_gids", prefix=inside("pod")).stdout,
                         r"10\.2\.0\.6  \tv2\tnet1\n")
        add_pod("twin", "10.2.0.7")
        wait_equal(lambda: best("twin", "10.2.0.7"), "unusable gid-ambiguous -")

    def test_a_pod_with_only_a_veth(self):
        ip("netns add pod ; link add outer type veth peer name e0 netns pod ; link set outer up")
        ip("link set e0 up ; addr add 10.2.0.1/24 dev e0", "pod")
        result = ctl_json("lookup", "10.2.0.1", prefix=inside("pod"), status=1)
        self.assertEqual((result["answers"], result["reason"]), ([], "no-rdma-device"))
        self.assertIn("macvlan or a VF", result["message"])

    def test_a_netdev_that_moves_takes_its_port_along(self):
        ip(veth("e1") + "netns add pod ; link add net1 link e1 type macvlan")
        rdma("link add r1 type rxe netdev e1")
        pod = self.start_daemon(directory=DEFAULT_DIRECTORY / "netns/pod", prefix=inside("pod"))
        ip("link set net1 netns pod")
        ip("link set net1 up ; addr add 10.3.0.1/24 dev net1", "pod")
        # The device stays behind.
        wait_equal(lambda: [(each["device"], each["reason"])
                            for each in pod.call("List", target="10.3.0.1")["answers"]],
                   [(None, "no-rdma-device") if EXCLUSIVE else ("r1", None)])
        self.assertEqual(ctl_json("status", prefix=inside("pod"))["runtime_dir"], str(pod.directory))
        check_daemon(pod, inside("pod"))
        check_daemon(self.daemon)


class ConnectionManager(LabTest):
    """Whether doctor sees the queue pair that carries rdma_cm's messages."""

    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.2.0.1/24") + veth("e1", "10.3.0.1/24"))
        rdma("link add r0 type rxe netdev e0 ; link add s0 type siw netdev e1")

    def verdicts(self, *prefix):
        """What root and an unprivileged user in a container are told: the failed ports, and if it was checked."""
        confined = ("unshare", "--pid", "--fork", "--mount-proc", *AS_NOBODY)
        reports = [report(prefix=(*prefix, *user)) for user in ((), confined)]
        return [([finding["subject"] for finding in told["findings"] if finding["id"] == "gsi-failed"],
                 "gsi-failed" not in told["skipped"]) for told in reports]

    def set_mode(self, mode):
        """The kernel refuses until the namespaces of earlier tests are gone."""
        wait_for(lambda: run("rdma", "system", "set", "netns", mode, status=None).returncode == 0, f"{mode} mode")

    def test_healthy_devices_raise_no_alarm(self):
        add_pod("pod", "10.2.0.7")
        for prefix in ((), inside("pod")):
            self.assertEqual(self.verdicts(*prefix), [([], True)] * 2)

    def connects(self, address):
        server = self.spawn("rping", "-s", "-a", address, "-C", 1)
        wait_for(lambda: "LISTEN" in rdma("resource show cm_id"), "listen")
        status = run("timeout", 5, "rping", "-c", "-a", address, "-C", 1, status=None).returncode
        server.close()
        return status == 0

    def test_a_device_that_has_moved(self):
        if not EXCLUSIVE:
            self.set_mode("exclusive")
            self.addCleanup(self.set_mode, "shared")
        add_pod("pod", "10.2.0.7")
        self.addCleanup(run, "ip", "netns", "del", "pod", status=None)
        self.assertEqual(self.verdicts(), [([], True)] * 2)
        moved = run("rdma", "dev", "set", "r0", "netns", "pod", status=None)
        if moved.returncode and LINUX <= (6, 12):  # where a soft device cannot move
            self.assertIn("not supported", moved.stderr)
            self.assertEqual(self.verdicts(), [([], True)] * 2)
            return
        self.assertEqual(self.verdicts(*inside("pod")), [(["r0:1"], True)] * 2)

        ip("netns del pod")
        wait_for(lambda: "r0" in devices(), "the device's return")
        ctl("wait", "10.2.0.1", "--timeout", 30)
        self.assertEqual((self.verdicts(), self.connects("10.2.0.1")), ([(["r0:1"], True)] * 2, False))
        rdma("link del r0 ; link add r0 type rxe netdev e0")
        ctl("wait", "10.2.0.1", "--timeout", 30)
        self.assertEqual((self.verdicts(), self.connects("10.2.0.1")), ([([], True)] * 2, True))
