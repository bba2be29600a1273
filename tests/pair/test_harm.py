"""ping harms neither this host's neighbour table nor soft-RoCE, and tells how to repair a peer."""

import contextlib
import json
import re
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.harness import AS_NOBODY, CTL, ctl, wait_for
from support.network import LINUX_6_1
from support.pair import HERE, PATIENT, RXE, SIW, THERE, PairTest, pick, ping

TABLE_SIZE = 128
SO_MAX_PACING_RATE = 47


def hosts(count, prefix="10.0.0."):
    return [f"{prefix}{n}" for n in range(10, 10 + count)]


def answering(addresses):
    """The second guest has these addresses too."""
    return THERE.changed(*("".join(f"addr {verb} {address} dev {RXE.netdev}\n" for address in addresses)
                           for verb in ("add", "del")))


def queue_packets(peer, netdev, count, bytes_a_second=-1):
    """Another program sends these to a peer that does not exist."""
    with (HERE.changed(f"neigh replace {peer} dev {netdev} lladdr 02:00:00:00:00:77", f"neigh del {peer} dev {netdev}"),
          socket.socket(type=socket.SOCK_DGRAM) as sender):
        sender.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, bytes_a_second)
        for _ in range(count):
            sender.sendto(bytes(1400), (peer, 9))


def pings_at_once(*lists):
    """Runs a ping with each list of arguments. Gives the causes of all failed paths, and all that went to stderr."""
    with ThreadPoolExecutor(len(lists)) as pool:
        runs = list(pool.map(lambda arguments: ctl("ping", "--json", *arguments, status=None, prefix=AS_NOBODY), lists))
    return ([path["cause"] for run in runs for path in json.loads(run.stdout)["paths"] if path["cause"]],
            "".join(run.stderr for run in runs))


def overflows():
    """How often either neighbour table had no room."""
    return sum(int(line.split()[-1], 16) for name in ("arp_cache", "ndisc_cache")
               for line in HERE.read(f"/proc/net/stat/{name}").splitlines()[1:])


def entries():
    return int(HERE.read("/proc/net/stat/arp_cache").splitlines()[1].split()[0], 16)


class NeighbourTable(PairTest):
    def shrink_table(self, family, reachable_ms):
        """An entry that is reachable for less than the delay would be confirmed again for ever."""
        directory = Path(f"/proc/sys/net/{family}/neigh")
        for name, value in (("gc_thresh3", TABLE_SIZE), ("gc_thresh2", TABLE_SIZE // 2), ("gc_stale_time", 1),
                            ("delay_first_probe_time", 0), ("base_reachable_time_ms", reachable_ms)):
            for path in sorted(directory.glob(f"*/{name}"), key=lambda path: path.parent.name == "default"):
                self.enterContext(HERE.setting(str(path), str(value)))

    @contextlib.contextmanager
    def filled_by_another_namespace(self, size, state="reachable"):
        with HERE.changed("netns add other", "netns del other"):
            HERE.run("ip", "-n", "other", "-batch", "-", stdin=(
                "link add d0 up type dummy\nntable change name arp_cache dev d0 base_reachable 600000\n"
                + "".join(f"neigh add {address} dev d0 lladdr 02:00:00:00:00:01 nud {state}\n"
                          for address in hosts(size - entries(), "10.5.0."))))
            yield
            HERE.run("ip", "-n", "other", "link", "del", "d0")

    def test_more_neighbours_than_it_holds_in_two_runs_at_once(self):
        self.shrink_table("ipv4", 3000)
        peers, before = hosts(150), overflows()
        with answering(peers):
            causes, errors = pings_at_once(peers[::2], peers[1::2])
        self.assertEqual((causes, overflows() - before), ([], 0))
        self.assertRegex(errors, r"Probed \d+ of 75 paths; waiting for room in the neighbour table")

    def test_an_ipv6_neighbour_takes_more_than_one_entry(self):
        """Each peer has a netdev of its own, from whose link-local address it checks on us five seconds later."""
        self.shrink_table("ipv6", 3000)
        peers, before = hosts(70, "fd01::"), overflows()
        with THERE.setting("/proc/sys/net/ipv6/conf/default/accept_dad", "0"), THERE.changed(
                "".join(f"link add m{n} link eth1 group 9 up type macvlan ; addr add {peer} dev m{n}\n"
                        f"route add fd01::1 from {peer} dev m{n}\n" for n, peer in enumerate(peers)),
                "link del group 9"):
            causes, _ = pings_at_once(peers)
            wait_for(lambda: not THERE.ip("neigh show nud delay nud probe"), "end of the peers' checks", pause=0.5)
        self.assertEqual((causes, overflows() - before), ([], 0))

    def test_a_table_that_others_have_nearly_filled(self):
        """Static entries take no room, and all the peers behind a gateway take one entry.

        One entry is made to learn whether those of the other namespace count.
        """
        self.shrink_table("ipv4", 1000)
        routed, near = hosts(20, "10.6.0."), hosts(3)
        static = "".join(f"neigh add {address} dev eth1 lladdr 02:00:00:00:00:01\n"
                         for address in hosts(150, "10.0.1."))
        self.enterContext(answering(routed + near))
        self.enterContext(HERE.changed(f"route add 10.6.0.0/24 via {RXE.peer}", "route del 10.6.0.0/24"))
        with (self.filled_by_another_namespace(TABLE_SIZE * 7 // 8),
              HERE.changed(static, "neigh flush dev eth1 nud all")):
            self.assertEqual(pings_at_once(routed), ([], ""))
        with (HERE.changed(f"neigh replace {RXE.peer} dev eth0 lladdr 52:54:00:00:02:00",
                           f"neigh del {RXE.peer} dev eth0"),
              self.filled_by_another_namespace(TABLE_SIZE - 2)):
            paths = ping(*near, RXE.peer, *routed, status=1)
            self.assertLessEqual(len(HERE.ip("neigh show to 10.0.0.8/29").splitlines()), 1)
        untested = [path for path in paths[:3] if path["cause"]]
        self.assertEqual(pick(untested, "cause"), 2 * [("neighbour-table-full",)])
        self.assertEqual(pick(paths[3:], "cause"), 21 * [(None,)])
        self.assertIn("not tested", untested[0]["message"])

    def test_static_entries_of_another_namespace_take_no_room(self):
        """The second run finds stale entries, and the third has more peers than the table holds."""
        self.shrink_table("ipv4", 3000)
        peers, before = hosts(140), overflows()
        with answering(peers), self.filled_by_another_namespace(TABLE_SIZE - 2, "permanent"):
            self.assertEqual(pings_at_once(peers[:20])[0], [])
            with HERE.setting("/proc/sys/net/ipv4/neigh/eth0/gc_stale_time", "600"):
                HERE.ip("".join(f"neigh replace {peer} dev eth0 lladdr 52:54:00:00:02:00 nud stale\n"
                                for peer in peers[:20]))
                wait_for(lambda: all(entry["updated"] > 5 for entry in json.loads(
                    HERE.run("ip", "-s", "-j", "neigh", "show", "to", "10.0.0.8/29"))), "idle entries", pause=0.5)
                self.assertEqual(pings_at_once(peers[:20]), ([], ""))
            # The kernel's next sweep of old entries may still be timed by the usual settings.
            with HERE.setting("/proc/sys/net/ipv4/neigh/default/gc_stale_time", "60"):
                self.assertEqual((pings_at_once(peers)[0], overflows() - before), ([], 0))


class Progress(PairTest):
    def test_a_log_gets_a_line_during_any_long_run(self):
        run = HERE.spawn("sh", "-c", f"exec {CTL} ping --timeout 20 10.0.0.9 2>&1")
        self.addCleanup(run.close)
        self.assertEqual(run.line().strip(), "rdma-mapctl: Probed 0 of 1 paths.")


class SoftRoce(PairTest):
    def remake_if_broken(self, guest):
        if "state ERR" in guest.run("rdma", "resource", "show", "qp"):
            with guest.without_device(RXE):
                pass

    @contextlib.contextmanager
    def queue(self, qdisc, netdev=RXE.netdev, guest=HERE):
        """Gives a function that counts the packets that it has dropped."""
        guest.run("tc", "qdisc", "add", "dev", netdev, "root", *qdisc.split())
        try:
            yield lambda: json.loads(guest.run("tc", "-s", "-j", "qdisc", "show", "dev", netdev))[0]["drops"]
        finally:
            guest.run("tc", "qdisc", "del", "dev", netdev, "root")
            self.remake_if_broken(guest)

    def test_probes_do_not_overflow_a_slow_queue(self):
        peers = hosts(128)
        with answering(peers):
            for qdisc, lists in (("tbf rate 10mbit burst 10k limit 32k", [peers]),
                                 ("netem rate 5mbit limit 16", [peers[:64]]),
                                 ("netem rate 2mbit limit 32", [peers[:64]]),
                                 ("netem delay 30ms limit 16", [peers[:64]]),
                                 ("tbf rate 1mbit burst 10k limit 32k", [peers[:16], peers[16:32], peers[32:48]])):
                with self.subTest(qdisc), self.queue(qdisc) as drops:
                    self.assertEqual((pings_at_once(*lists)[0], drops()), ([], 0))

    def test_probes_do_not_overflow_the_queue_below_a_vlan(self):
        peers = hosts(32, "10.7.0.")
        with HERE.on_vlan(7), THERE.on_vlan(7):
            THERE.ip("".join(f"addr add {peer} dev v0\n" for peer in peers))
            with self.queue("netem rate 2mbit limit 16") as drops:
                self.assertEqual((pings_at_once(peers)[0], drops()), ([], 0))

    def test_a_stuck_queue_is_named_and_fails_only_its_own_rail(self):
        for stuck, healthy, peers in ((SIW, RXE, hosts(16, "10.0.1.")), (RXE, SIW, hosts(16)), (RXE, SIW, [RXE.peer])):
            qdisc = "netem rate 8bit limit 1000" if stuck == RXE else "tbf rate 8bit burst 10k limit 10m"
            with self.subTest(stuck.netdev, peers=len(peers)), self.queue(qdisc, stuck.netdev):
                if stuck == SIW:
                    HERE.ip("".join(f"neigh replace {peer} dev eth1 lladdr 52:54:00:00:02:01 nud stale\n"
                                    for peer in peers))
                paths = ping(healthy.peer, *peers, status=1)
                self.assertEqual(pick(paths, "cause"), [(None,)] + len(peers) * [("cannot-probe",)])
                for path in paths[1:]:
                    self.assertIn(f"egress queue of {stuck.netdev} is stuck", path["message"])
                self.assertNotIn("state ERR", HERE.run("rdma", "resource", "show", "qp"))

    def test_replies_do_not_overflow_the_queue_of_the_peer(self):
        peers = hosts(128)
        with answering(peers), self.queue("netem rate 8mbit limit 16", guest=THERE) as drops:
            self.assertEqual((pings_at_once(peers)[0], drops()), ([], 0))

    def test_probes_do_not_wait_for_the_slow_flow_of_another_program(self):
        """That flow's packets take minutes to leave, and fq lets the probes pass them."""
        peers = hosts(8)
        with answering(peers), self.queue("fq"):
            queue_packets("10.0.0.77", RXE.netdev, 60, 500)
            self.assertEqual(pings_at_once([*peers, "10.0.0.9"])[0], ["no-neighbour"])
            self.assertNotIn("backlog 0b", HERE.run("tc", "-s", "qdisc", "show", "dev", RXE.netdev))

    def test_a_stuck_queue_that_was_already_full_is_named(self):
        with self.queue("netem rate 8bit limit 8"):
            queue_packets("10.0.0.77", RXE.netdev, 10)
            (path,) = ping("10.0.0.9", status=1)
        self.assertIn("egress queue of eth0 is stuck", path["message"])

    def test_a_stuck_vlan_does_not_fail_the_other_paths_of_its_port(self):
        with HERE.on_vlan(7), THERE.on_vlan(7), self.queue("netem rate 8bit", "v0"):
            paths = ping("10.7.0.2", RXE.peer, "10.0.0.9", "--parallel", 1, status=1)
        self.assertEqual(pick(paths, "cause"), [("cannot-probe",), (None,), ("no-neighbour",)])
        self.assertIn("egress queue of v0 is stuck", paths[0]["message"])

    def test_a_stuck_backup_member_fails_no_path(self):
        HERE.run("modprobe", "bonding", "max_bonds=0")
        with (THERE.on_vlan(7),
              HERE.changed("link add b0 type bond mode active-backup\nlink add paused type dummy\n"
                           "link add v0 link eth0 type vlan id 7\nlink set v0 master b0\nlink set paused master b0\n"
                           "link set b0 mtu 9000 up\naddr add 10.7.0.1/24 dev b0",
                           "link del b0\nlink del v0\nlink del paused"),
              self.queue("netem rate 8bit", "paused")):
            HERE.run("rdma", "link", "add", "rxe9", "type", "rxe", "netdev", "b0")
            HERE.ip("link set b0 type bond active_slave paused")
            queue_packets("10.7.0.77", "b0", 10)
            HERE.ip("link set b0 type bond active_slave v0")
            paths = ping("10.7.0.2", "10.7.0.9", status=1)
        self.assertEqual(pick(paths, "cause"), [(None,), ("no-neighbour",)])

    def test_data_passes_on_a_path_with_a_long_delay(self):
        self.serve()
        with self.queue("netem delay 150ms"):
            self.assertEqual(pick(ping("--data", RXE.peer, status=None), "cause data_step"), [(None, "ok")])

    def test_data_does_not_overflow_a_slow_queue(self):
        self.serve()
        with self.queue("tbf rate 4mbit burst 10k limit 24k") as drops:
            self.assertEqual((pings_at_once([*PATIENT, "--data", *16 * [RXE.peer]])[0], drops()), ([], 0))

    def test_no_probe_goes_into_a_queue_that_is_full(self):
        HERE.ip(f"neigh replace {RXE.peer} dev eth0 lladdr 52:54:00:00:02:00 nud reachable")
        with self.queue("pfifo limit 0"):
            (path,) = ping(RXE.peer, "--timeout", 0.5, status=1)
            self.assertNotIn("state ERR", HERE.run("rdma", "resource", "show", "qp"))
        self.assertEqual(path["cause"], "cannot-probe")
        self.assertIn("egress queue of eth0", path["message"])

    @unittest.skipIf(LINUX_6_1, "on Linux 6.1 the peer answers again once its firewall lets it")
    def test_the_advice_repairs_a_peer_whose_firewall_dropped_its_answer(self):
        self.addCleanup(self.remake_if_broken, THERE)
        with THERE.firewall("udp dport 4791 drop", "output"):
            (first,) = ping(RXE.peer, status=1)
        (path,) = ping(RXE.peer, status=1)
        self.assertEqual(pick([first, path], "cause check_there"), 2 * [("rdma-blocked", path["check_there"])])
        advice = re.search(r"Run rdma-mapctl (\S+) there\. If that finds (\S+),.* as root: (.*)", path["check_there"])
        self.assertTrue(advice, path["check_there"])
        command, finding, repair = advice.groups()
        self.assertIn(finding, THERE.run(CTL, command, status=1))
        THERE.run("sh", "-c", repair.replace("DEVICE", RXE.device).replace("NETDEV", RXE.netdev))
        wait_for(lambda: ctl("ping", RXE.peer, status=None).returncode == 0, "answer from the repaired peer")
