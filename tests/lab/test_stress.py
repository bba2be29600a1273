"""Many devices, devices in trouble, and what a change makes the daemon read."""

import json
import random
import re
import signal
import time
from pathlib import Path

from support.harness import AS_NOBODY, ctl, run, wait_equal, wait_for
from support.network import LabTest, add_rails, ip, numbered, rdma, veth
from support.processors import races
from support.reference import CLIENT, EMBEDDER, changes_until, check_daemon, watch
from support.tracing import traced

STRACE = ("strace", "-f", "--seccomp-bpf")


def node_of(device):
    return next(path.parent.name for path in Path("/sys/class/infiniband_verbs").glob("*/ibdev")
                if path.read_text() == f"{device}\n")


@races
class Many(LabTest):
    def test_removing_devices_leaves_the_others_whole(self):
        add_rails(range(64))
        daemon = self.start_daemon()
        staying = [n for n in range(64) if n >= 32 and n % 4]
        ip("".join(f"addr add 10.1.{n}.1/24 dev e{n}\n" for n in staying))
        daemon.wait_active(*(f"10.1.{n}.1" for n in staying))
        watcher = watch(self, daemon, target="10.1.0.0/16")
        scanner = self.spawn("prlimit", "--nofile=12", EMBEDDER)
        self.assertEqual(scanner.ask("steady 10.1.0.0 16"), "24")
        chance = random.Random(1)
        remover = self.spawn("rdma", "-b", "-")
        for n in chance.sample(sorted(set(range(64)) - set(staying)), 40):
            remover.popen.stdin.write(f"link del r{n}\n".encode())
            time.sleep(chance.uniform(0, 0.3))  # the fault's own pace; nothing waits on it
        remover.popen.stdin.close()
        self.assertEqual(remover.wait(120), 0)
        self.assertEqual(scanner.ask("verdict 3"), "0")
        ip(f"addr add 10.1.200.1/24 dev e{staying[0]}")
        self.assertEqual(changes_until(watcher, "10.1.200.1"), [])
        wait_equal(lambda: len(daemon.open_nodes()), 24)


@races
class Churn(LabTest):
    """Kernels cut their dumps in different places."""

    def test_addresses_of_both_families_stay_while_others_go(self):
        ip(veth("e0") + numbered(300, "e0", net=3) + numbered(500, "e0")
           + "".join(f"addr add fd00::{i:x}/128 dev e0\n" for i in range(1, 60)))
        daemon = self.start_daemon()
        watcher = watch(self, daemon, target="10.2.0.0/16")
        scanner = self.spawn(EMBEDDER)
        self.assertEqual(scanner.ask("steady 10.2.0.0 16"), "500")
        ip(numbered(300, "e0", "del", net=3))
        self.assertEqual(scanner.ask("verdict 3"), "0")
        ip("addr add 10.2.200.1/32 dev e0")
        self.assertEqual(changes_until(watcher, "10.2.200.1"), [])
        self.assertEqual(len(daemon.call("List", target="fd00::/64")["answers"]), 59)


class Reads(LabTest):
    def setUp(self):
        super().setUp()
        add_rails(range(3))
        ip(veth("other"))

    def start(self, *arguments, **options):
        self.daemon = self.start_daemon(*arguments, **options)
        self.daemon.wait_active("10.0.1.1")
        # The carriers of new links are announced up to a second late.
        wait_for(lambda: "UNKNOWN" not in (links := ip("link show type veth")) and "DOWN" not in links, "links")
        return self.daemon

    def listed(self, address):
        wait_for(lambda: self.daemon.call("List", target=address)["answers"], address)

    def test_only_what_changed_is_read(self):
        rdma("link add s0 type siw netdev e2")
        daemon = self.start()
        with traced(daemon.pid) as trace:
            ip("link set other mtu 1400 ; link add new type veth ; addr add 10.5.0.1/24 dev other")
            self.listed("10.5.0.1")
        self.assertEqual(trace.devices_read(), set())
        self.assertNotIn("rdma_cm", trace.text)
        with traced(daemon.pid) as trace:
            ip("addr add 10.6.0.1/24 dev e1 ; link set e1 mtu 9000")
            wait_equal(lambda: daemon.best("10.6.0.1", "state", "rdma_mtu", "pkey"), ("active", 4096, 0xffff))
        self.assertEqual((trace.devices_read(), trace.nodes_opened()), ({"r1"}, set()))
        self.assertNotIn("/pkeys/", trace.text)
        with traced(daemon.pid) as trace:
            rdma("link del r0")
            wait_equal(lambda: daemon.answers("10.0.0.1"), [])
        self.assertEqual((trace.devices_read() - {"r0"}, trace.nodes_opened()), (set(), set()))
        self.assertEqual({each["address"] for each in json.loads(daemon.ctl("record").stdout)["addresses"]
                          if "probe" in each}, {"10.0.2.1"})
        check_daemon(daemon)

    def test_addresses_of_a_vrf_that_is_renamed(self):
        add_rails([3], "siw")
        ip("""link add red up type vrf table 10 ; link set e0 master red ; addr add 10.7.0.1/32 dev red
              link add green up type vrf table 11 ; link set e3 master green ; addr add 10.8.0.1/32 dev green""")
        daemon = self.start()
        wait_equal(lambda: daemon.best("10.8.0.1", "reason"), ("iwarp-stacked",))
        daemon.wait_active("10.7.0.1")
        if run("ip", "link", "set", "red", "name", "blue", status=None).returncode:  # Linux 6.1 refuses while it is up
            ip("link set red down ; link set red name blue ; link set blue up")
        wait_equal(lambda: daemon.best("10.7.0.1", "netdev", "state"), ("blue", "active"))

    def test_only_the_device_that_cannot_be_opened_is_polled(self):
        Path("/dev/infiniband", node_of("r0")).chmod(0o600)
        daemon = self.start(prefix=tuple(AS_NOBODY), directory=self.directory_of_nobody())

        def rise():
            before = daemon.call("Status")["daemon"]
            wait_for(lambda: daemon.counter("scans") > before["scans"], "poll")
            after = daemon.call("Status")["daemon"]
            return (after["device_reads"] - before["device_reads"]) / (after["scans"] - before["scans"])

        wait_equal(rise, 1)
        self.assertEqual(daemon.open_nodes(), {node_of("r1"), node_of("r2")})

    def test_an_excluded_device_is_never_opened(self):
        (config := self.tmp / "conf").write_text("[map]\nexclude-devices = r0\nexclude-netdevs = e2\n")
        opened = run(*STRACE, "--trace=openat", CLIENT, stdin="lookup 10.0.1.1\n",
                     env={"RDMAMAP_CONFIG": str(config)}).stderr
        self.assertEqual(set(re.findall(r"/dev/infiniband/(uverbs\d+)", opened)), {node_of("r1")})
        daemon = self.start("--config", config)
        self.assertEqual((daemon.open_nodes(), daemon.counter("polling")), ({node_of("r1")}, False))
        self.assertEqual(daemon.call("Lookup", target="10.0.0.1")["reason"], "excluded")
        self.assertIn("10.0.0.1", daemon.ctl("compat", "show_gids").stdout)
        config.write_text("[map]\nexclude-devices = r1\n")
        daemon.popen.send_signal(signal.SIGHUP)
        wait_equal(daemon.open_nodes, {node_of("r0"), node_of("r2")})
        wait_equal(lambda: daemon.best("10.0.0.1", "state", "rdma_mtu"), ("active", 1024))

    def test_a_card_out_of_contexts_costs_only_its_own_limits(self):
        starved = (*STRACE, "-P", f"/dev/infiniband/{node_of('r1')}", "--trace=ioctl,write",
                   "--inject=ioctl,write:error=ENOMEM")
        self.assertEqual(ctl("show", "10.0.0.0/16", "-o", "device,state,max_qp_rd_atom", prefix=starved).stdout,
                         "r0 active 128\nr1 active -\nr2 active 128\n")

    def test_a_gid_table_that_may_not_be_read(self):
        Path("/dev/infiniband", node_of("r0")).chmod(0o600)
        Path("/sys/class/infiniband/r0/ports/1/gids").chmod(0o700)
        recorded = ctl("--direct", "record", prefix=tuple(AS_NOBODY), timeout=30).stdout
        self.assertEqual([each.get("open_error") for each in json.loads(recorded)["devices"]],
                         ["Permission denied", None, None])
        self.assertEqual(ctl("show", "10.0.0.0/16", "-o", "device,reason", prefix=tuple(AS_NOBODY)).stdout,
                         "r1 -\nr2 -\nr0 port-down\n")

    def test_a_port_that_cannot_be_read_is_down_and_not_gone(self):
        daemon = self.start(prefix=tuple(AS_NOBODY), directory=self.directory_of_nobody())
        (layer := Path("/sys/class/infiniband/r0/ports/1/link_layer")).chmod(0o400)
        ip("link set e0 mtu 1400")
        wait_equal(lambda: daemon.best("10.0.0.1", "device", "reason"), ("r0", "port-down"))
        self.assertEqual(daemon.best("10.0.1.1", "state"), ("active",))
        layer.chmod(0o444)
        daemon.wait_active("10.0.0.1")

    def test_a_daemon_with_few_descriptors_polls_what_it_cannot_hold(self):
        daemon = self.start(prefix=("prlimit", "--nofile=56"))
        ip("addr add 10.6.0.1/24 dev e2")
        wait_equal(lambda: daemon.best("10.6.0.1", "state", "rdma_mtu"), ("active", 1024))
        self.assertTrue(daemon.counter("polling"))


class Embedded(LabTest):
    def setUp(self):
        super().setUp()
        add_rails(range(3))

    @races
    def test_forks_during_scans(self):
        self.assertEqual(run(EMBEDDER, stdin="forks 10.0.0.1 25\n").stdout, "25 0 0\n")

    def test_compat_loads_only_the_providers_in_use(self):
        done = ctl("compat", "show_gids", env={"LD_DEBUG": "files"})
        self.assertEqual(set(re.findall(r"lib(\w+)-rdmav", done.stderr)), {"rxe"})
        self.assertIn("10.0.2.1", done.stdout)

    def test_a_small_stack(self):
        self.assertEqual(run(EMBEDDER, stdin="small 10.0.0.1 16\n").stdout, "r0 1024\n")

    @races
    def test_a_scan_leaves_standard_error_to_the_program(self):
        confined = ("prlimit", "--memlock=0", *AS_NOBODY)
        warning = run(*confined, "ibv_devices").stderr
        self.assertIn("RLIMIT_MEMLOCK", warning)
        done = run(*confined, EMBEDDER, stdin="chatter 10.0.0.1\n")
        mtu, lines = map(int, done.stdout.split())
        self.assertEqual((mtu, done.stderr.count(warning)), (1024, 1))
        self.assertEqual(done.stderr.replace(warning, ""), "2\n" * lines)
        self.assertEqual(run(*confined, EMBEDDER, stdin="small 10.0.0.1 32\n").stdout, "r0 1024\n")

    def test_libibverbs_is_not_called_until_there_is_a_device(self):
        rdma("link del r0 ; link del r1 ; link del r2")
        client = self.spawn("prlimit", "--memlock=0", *AS_NOBODY, CLIENT)
        self.assertEqual((client.ask("lookup 10.0.0.1"), client.log()), ("0", ""))
        rdma("link add r0 type rxe netdev e0")
        wait_equal(lambda: client.ask("lookup 10.0.0.1"), "1 r0 1 1 10.0.0.1")
