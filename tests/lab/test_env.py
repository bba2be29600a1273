"""rdma-mapctl env and exec on a real kernel, and real UCX, libfabric and perftest under them."""

import os
import re
from pathlib import Path

from support.harness import AS_NOBODY, CTL, ctl, ctl_json, run, wait_equal, wait_for
from support.network import LabTest, add_rails, ip, rdma, veth
from support.recorded import forget_consumer_settings
from support.stub import CARD_0, CARD_1, Card, StubTest, ib, roce

PERFTEST_PORT = 18515


def gid_index(target):
    answers = ctl_json("lookup", target, status=None)["answers"]
    return answers[0]["gid_index"] if answers else None


def settings(*question):
    return ctl_json("env", *question)["settings"]


def devices(*question, **options):
    return [answer["device"] for answer in ctl_json("env", *question, **options)["answers"]]


def environment_findings(*prefix):
    """Returns the ids of doctor's findings about its environment, when it is started through this prefix."""
    told = ctl_json("doctor", prefix=prefix, status=None)
    return [each["id"] for each in told["findings"] if each["id"].startswith("env-")]


class TwoDevices(LabTest):
    """r1 comes second, so no program takes it by default."""

    def setUp(self):
        super().setUp()
        forget_consumer_settings()
        ip(veth("e0") + veth("e1"))
        rdma("link add r0 type rxe netdev e0 ; link add r1 type rxe netdev e1")

    def add(self, address, netdev, index):
        ip(f"addr add {address}/24 dev {netdev}" if "." in address
           else f"addr add {address}/64 dev {netdev}")
        wait_equal(lambda: gid_index(address), index)

    def ucx(self, target):
        """The ports that a UCX worker opens, the indices that it chose itself, and the one given."""
        log = ctl("exec", "ucx", target, "--", "ucx_info", "-w", "-u", "t", timeout=300,
                  env={"UCX_LOG_LEVEL": "debug", "UCX_TLS": "ud", "UCX_UD_RX_QUEUE_LEN": "128",
                       "UCX_NET_DEVICES": "r0:1", "UCX_IB_GID_INDEX": "0"}).stdout
        return [set(re.findall(pattern, log)) for pattern in
                (r"using ud_verbs/(\S+)", r"using gid_index[ =](\d+)", r"UCX_IB_GID_INDEX=(\w+)")]

    def test_ucx_uses_only_the_port_that_has_the_address(self):
        self.add("10.3.0.1", "e1", 1)
        self.assertEqual(self.ucx("10.3.0.0/24"), [{"r1:1"}, {"1"}, {"auto"}])
        self.add("10.4.0.1", "e1", 2)
        self.assertEqual(self.ucx("10.4.0.0/24"), [{"r1:1"}, set(), {"2"}])

    def test_libfabric(self):
        self.add("10.2.0.1", "e0", 1)
        self.add("10.3.0.1", "e1", 1)
        self.add("10.4.0.1", "e1 label e1:b", 2)
        offered = ctl("exec", "libfabric", "10.4.0.1", "--", "fi_info", "-p", "verbs", "-v",
                      timeout=300).stdout
        self.assertEqual(set(re.findall(r"name: (r\d)", offered)), {"r1"})
        self.assertEqual(set(re.findall(r"src_addr: fi_sockaddr_in6?://(.*):0", offered)), {"10.4.0.1"})

    def test_perftest(self):
        self.add("10.3.0.1", "e1", 1)
        self.add("10.4.0.1", "e1", 2)
        # Debian 13's perftest rejects an option that is given twice, however it is spelt.
        for given in ("-F", "-F -d r0", "-Fdr0 -i1 -x 1", "-F --ib-dev=r0 --ib-port 1 --gid=1"):
            with self.subTest(given):
                command = (CTL, "exec", "perftest", "10.4.0.1", "--", "ib_write_lat", "-n", 5, *given.split())
                server = self.spawn(*command)
                wait_for(lambda: f":{PERFTEST_PORT} " in run("ss", "-ltn").stdout, "server", 120)
                told = run(*command, "127.0.0.1", timeout=300).stdout
                self.assertRegex(told, r"Device +: r1\n")
                self.assertEqual(re.findall(r"GID: .*255:255:(\S+)", told), ["10:04:00:01"] * 2)
                self.assertEqual(server.wait(), 0)

    def test_perftest_on_a_vlan_with_a_smaller_mtu(self):
        ip("link set e1 mtu 9000 ; link set e1p mtu 9000 ; link add v1 link e1 mtu 1500 type vlan id 7\n"
           "link set v1 addrgenmode none ; link set v1 up ; addr add 10.7.0.1/24 dev v1")
        wait_for(lambda: gid_index("10.7.0.1"), "GID")
        command = (CTL, "exec", "perftest", "10.7.0.1", "--", "ib_write_lat", "-F", "-n", 5, "-s", 8192)
        server = self.spawn(*command)
        wait_for(lambda: f":{PERFTEST_PORT} " in run("ss", "-ltn").stdout, "server", 120)
        self.assertRegex(run(*command, "127.0.0.1", timeout=120).stdout, r"Mtu +: 1024")
        self.assertEqual(server.wait(), 0)

    def test_a_fabric_with_ipv6_alone(self):
        self.add("fd00:1::5", "e1", 1)
        self.assertEqual(settings("nccl", "e1"), {
            "NCCL_IB_HCA": "=r1:1", "NCCL_IB_GID_INDEX": "-1", "NCCL_IB_ADDR_FAMILY": "AF_INET6",
            "NCCL_IB_ADDR_RANGE": "fd00:1::/64", "NCCL_IB_ROCE_VERSION_NUM": "2"})
        self.assertEqual(settings("ucx", "e1")["UCX_IB_GID_INDEX"], "1")

    def test_an_index_moves_while_a_job_holds_the_gid(self):
        def findings_and_notes():
            told = ctl_json("doctor", "--ignore", "mtu-lowers-rdma-mtu", status=None,
                            env={"NCCL_IB_GID_INDEX": "1"})
            findings, notes = ([each["id"] for each in told[kind]] for kind in ("findings", "notes"))
            return findings, "gid-index-differs" in notes

        self.add("10.8.0.1", "e0", 1)
        self.add("10.8.1.1", "e1", 1)
        before = settings("nccl", "10.8.0.0/16")
        self.assertEqual(findings_and_notes(), ([], False))
        self.spawn("rping", "-s", "-a", "10.8.1.1")
        wait_for(lambda: "LISTEN" in rdma("resource show cm_id"), "listener")
        ip("addr del 10.8.1.1/24 dev e1")
        wait_for(lambda: "10.8.1.1" not in ctl("compat", "show_gids").stdout, "hole")
        self.add("10.8.1.1", "e1", 2)
        self.assertEqual((settings("nccl", "10.8.0.0/16"), before["NCCL_IB_GID_INDEX"]), (before, "-1"))
        self.assertEqual(findings_and_notes(), (["env-gid-index"], True))
        self.assertEqual(ctl("env", "mooncake", "10.8.0.0/16", status=1).stdout, "")

    def test_names_from_the_kernel_run_nothing(self):
        netdev, device = os.fsdecode(b"';>ran;\"\xff"), os.fsdecode(b"$(>ran)\xfe")
        run("ip", "link", "set", "e1", "down")
        run("ip", "link", "set", "e1", "name", netdev, "up")
        run("ip", "addr", "add", "10.3.0.1/24", "dev", netdev)
        run("rdma", "dev", "set", "r1", "name", device)
        wait_for(lambda: gid_index("10.3.0.1"), "GID")
        done = run("sh", "-c", 'cd "$1" && eval "$("$2" env libfabric 10.3.0.1)" && '
                   'echo "$FI_VERBS_IFACE $FI_VERBS_DEVICE_NAME"', "sh", self.tmp, CTL)
        run("rdma", "dev", "set", device, "name", "r1")
        self.assertEqual(done.stdout, f"{netdev} {device}\n")
        self.assertFalse((self.tmp / "ran").exists())


class ThreeRails(LabTest):
    def setUp(self):
        super().setUp()
        forget_consumer_settings()
        add_rails(range(3))
        for number in range(3):
            wait_for(lambda: gid_index(f"10.0.{number}.1"), "GID")

    def open_to_all(self, *names):
        for path in Path("/sys/class/infiniband_verbs").glob("*/ibdev"):
            Path("/dev/infiniband", path.parent.name).chmod(
                0o666 if path.read_text().strip() in names else 0o600)

    def test_exec_loads_only_the_providers_in_use(self):
        def loaded(**variables):
            done = ctl("exec", "nccl", "--", "printenv", "NCCL_IB_HCA", env={"LD_DEBUG": "files", **variables})
            self.assertEqual(done.stdout, "=r0:1,r1:1,r2:1\n")
            return set(re.findall(r"lib(\w+)-rdmav", done.stderr))

        self.assertEqual(loaded(), {"rxe"})
        self.assertLess({"rxe", "siw"}, loaded(RDMAV_DRIVERS="/opt/vendor/librxe"))

    def test_a_provider_that_is_installed_but_not_configured(self):
        script = 'mount --bind "$0" /etc/libibverbs.d/rxe.driver && exec "$@"'
        without = ("unshare", "--mount", "sh", "-c", script, self.tmp / "rxe.driver")
        for text in (b"# driver rxe\n", b"driver rxe\r\n", b"driverrxe\n"):
            without[-1].write_bytes(text)
            self.assertNotIn("r0", run(*without, "ibv_devices", status=None).stdout)
            self.assertEqual(ctl_json("env", "nccl", prefix=without, status=1)["reason"], "no-verbs-access")

    def test_a_caller_that_can_open_less_than_the_daemon(self):
        self.open_to_all("r1")
        daemon = self.start_daemon()
        for source in (("--runtime-dir", daemon.directory), ("--direct",)):
            for question in (("nccl", *source), ("nccl", "10.0.0.0/16", *source)):
                self.assertEqual(devices(*question, prefix=AS_NOBODY), ["r1"])
                done = ctl("exec", *question, "--expect", 2, "--", "true", prefix=AS_NOBODY, status=125)
                self.assertRegex(done.stderr, r"r0:1, r2:1, because .*cannot open.*\n.*too-few-ports")
            self.assertEqual(ctl_json("env", "nccl", "r0", *source, prefix=AS_NOBODY, status=1)["reason"],
                             "no-verbs-access")

    def test_a_caller_that_can_open_more_than_the_daemon(self):
        self.open_to_all("r1")
        daemon = self.start_daemon(prefix=tuple(AS_NOBODY), directory=self.directory_of_nobody())
        self.assertEqual(devices("nccl", "--expect", 3, "--runtime-dir", daemon.directory),
                         ["r0", "r1", "r2"])

    def test_mtus_follow_from_the_netdevs_where_no_device_opens(self):
        ip("link set e0 mtu 2200 ; link set e1 mtu 9000 ; link add v1 link e1 mtu 1500 type vlan id 7\n"
           "link set v1 up ; addr add 10.7.0.1/24 dev v1")
        wait_for(lambda: gid_index("10.7.0.1"), "GID")
        self.open_to_all()
        for prefix in ((), AS_NOBODY):
            wait_equal(lambda: ctl("lookup", "10.0.0.1,10.0.1.1,10.7.0.1", "-o", "rdma_mtu,path_mtu",
                                   prefix=prefix).stdout, "2048 2048\n4096 4096\n4096 1024\n")

    def test_the_port_with_the_default_route_is_left_out(self):
        daemon = self.start_daemon()

        def expect(*wanted):
            for source in (("--runtime-dir", daemon.directory), ("--direct",)):
                self.assertEqual(devices("nccl", *source), list(wanted))

        expect("r0", "r1", "r2")
        ip("route add default via 10.0.0.2 metric 10 ; route add default via 10.0.1.2 metric 20")
        expect("r1", "r2")
        ip("route replace default metric 10 " + " ".join(f"nexthop via 10.0.{n}.2" for n in range(3)))
        expect("r0", "r1", "r2")

    def test_an_open_mpi_that_is_set_up_without_ucx(self):
        def subjects(*prefix):
            told = ctl_json("doctor", prefix=prefix, env={"OPAL_SYSCONFDIR": str(self.tmp)}, status=None)
            return [each["subject"] for each in told["notes"] if each["id"] == "openmpi-without-ucx"]

        self.assertEqual(subjects(), [])
        (path := self.tmp / "openmpi-mca-params.conf").write_text("pml = ^ucx\n")
        self.assertEqual(subjects(CTL, "exec", "ucx", "--"), [str(path)])
        self.assertEqual(subjects(CTL, "exec", "openmpi", "--"), [])


class InfiniBand(StubTest):
    def test_limited_members_beside_a_roce_port(self):
        forget_consumer_settings()
        ip(veth("e0", "10.0.1.1/24"))
        Card("hca0", ib(pkeys=[0x7fff, 0x8042, 0x8043]), pci=CARD_0)
        Card("hca1", ib(pkeys=[0x7fff, 0x8042, 0x8043]), roce("e0"), pci=CARD_1)
        wait_for(lambda: gid_index("10.0.1.1"), "GID")
        self.assertEqual(ctl_json("env", "nccl", status=1)["reason"], "ambiguous-fabric")
        self.assertEqual(settings("nccl,ucx", "--pkey", "0x42"), {
            "NCCL_IB_HCA": "=hca0:1,hca1:1", "NCCL_IB_PKEY": "1",
            "UCX_NET_DEVICES": "hca0:1,hca1:1", "UCX_IB_GID_INDEX": "auto", "UCX_IB_PKEY": "0x42"})
        self.assertEqual(settings("nccl", "--pkey", "0x43")["NCCL_IB_PKEY"], "2")
        self.assertEqual(devices("nccl", "--pkey", "0x42", "--gpu", 1), ["hca1"])
        self.assertEqual(ctl_json("env", "nccl", "hca0,hca1:2", env={"NCCL_IB_PKEY": "1"}, status=1)["reason"],
                         "mixed-fabrics")
        self.assertEqual(environment_findings("env", "NCCL_IB_HCA=hca"), ["env-mixed-fabrics", "env-pkey"])
        self.assertEqual(environment_findings("env", "NCCL_IB_HCA=hca", CTL, "exec", "nccl", "--pkey", "0x42", "--"),
                         [])
