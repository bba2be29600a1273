"""ping on InfiniBand, with a stub card. The card moves no data, so the data step is not covered."""

import ipaddress
import re
import socket
from pathlib import Path

from support.harness import CTL, Process, ctl, ctl_json, run, wait_equal
from support.network import ip
from support.stub import PEER_KINDS, Card, StubTest, ib, ipoib_peer


def probe(*peers):
    return ctl_json("ping", "--timeout", 0.5, *peers, status=1)


def bring_up(*neighbours):
    ip("link set ib0 up ; addr add 10.0.0.1/24 dev ib0\n" + "".join(neighbours))
    wait_equal(lambda: ctl("lookup", "10.0.0.1", status=None).returncode, 0)


class InfiniBand(StubTest):
    def test_without_ipoib_it_names_ibping(self):
        Card("hca0", ib(lid=7))
        (recording := self.tmp / "peer.json").write_text(ctl("record").stdout)
        paths = probe("10.0.0.2", recording)["paths"]
        self.assertEqual([(path["failed_step"], path["cause"]) for path in paths], 2 * [("route", "no-ipoib")])
        for path in paths:
            self.assertIn("hca0:1 (LID 7)", path["message"])
            self.assertIn("ibping", path["check_here"])

    def test_without_ipoib_check_has_no_proof_and_raises_no_alarm(self):
        """Two processes with their own host names stand in for two nodes."""
        Card("hca0", ib(lid=7))
        nodes = [self.spawn("unshare", "--uts", "sh", "-c", f"hostname node{number} && exec {CTL} check --hosts 2 "
                            f"--dir {self.tmp} --ignore memlock-low") for number in (1, 2)]
        report = "".join(node.popen.communicate(timeout=120)[0].decode() for node in nodes)
        self.assertEqual([node.wait() for node in nodes], [4, 4], report)
        self.assertIn("these rails have no IP address: hca0:1 (LID 7): node1, node2", report)

    def test_through_ipoib(self):
        Card("hca0", ib(), ib(lid=9))
        bring_up(ipoib_peer("10.0.0.3", "unknown"))
        (recording := self.tmp / "peer.json").write_text(ctl("record").stdout)
        report = probe("10.0.0.2", "10.0.0.3", recording)
        self.assertEqual([(path["device"], path["failed_step"], path["cause"]) for path in report["paths"]],
                         [("hca0", "neighbour", "no-neighbour"), ("hca0", "rdma", "no-path-record")])
        self.assertIn("partition", report["paths"][0]["message"])
        self.assertRegex(report["left_out"][0], r"no IPoIB address on hca0:2 \(LID 9\)$")

    def test_another_port_answers_for_a_recorded_address(self):
        """The recording is this host's own, changed to describe a peer."""
        Card("hca0")
        bring_up(ipoib_peer("10.0.0.2", "alive"))
        answering = f"fe80::200:0:0:{PEER_KINDS.index('alive') << 8 | 2:x}"
        own = ctl("record").stdout.replace('"10.0.0.1', '"10.0.0.2').replace(f'"{socket.gethostname()}"', '"peer"')
        (recording := self.tmp / "peer.json").write_text(own)
        (path,) = ctl_json("ping", recording, status=1)["paths"]
        self.assertEqual((path["cause"], path["tclass"]), ("wrong-port", None))
        self.assertIn(f"GID {answering} answers", path["message"])
        gid, mac = ctl("lookup", "10.0.0.1", "-o", "gid,mac").stdout.split()
        in_a_mac = ipaddress.ip_address(answering).packed.hex(":")
        recording.write_text(own.replace(gid, answering).replace(mac[12:], in_a_mac))
        self.assertEqual(ctl("ping", recording, "-o", "result").stdout, "passed\n")

    def test_the_subnet_administrator_is_asked_once_for_each_path(self):
        """The kernel repeats a query that gets no answer."""
        card = Card("hca0")
        cases = (("10.0.0.2", "alive", None, 20, {1}), ("10.0.0.3", "silent", "peer-silent", 0, {1}),
                 ("10.0.0.4", "unknown", "no-path-record", 0, {1}),
                 ("10.0.0.5", "unanswered", "no-path-record", 0, {1, 2}))
        bring_up(*(ipoib_peer(peer, kind) for peer, kind, *_ in cases))
        for peer, kind, cause, answers, queries in cases:
            with self.subTest(kind):
                before = card.path_queries()[0]
                (path,) = ctl_json("ping", "--count", 20, peer, status=None)["paths"]
                self.assertEqual((path["cause"], path["received"]), (cause, answers))
                self.assertIn(card.path_queries()[0] - before, queries)

    def test_the_subnet_administrator_gets_at_most_100_queries_a_second(self):
        card = Card("hca0")
        peers = [f"10.0.0.{n}" for n in range(2, 42)]
        bring_up(*(ipoib_peer(peer, "alive") for peer in peers))
        ctl("ping", "--timeout", 4, *peers)
        count, least_gap = card.path_queries()
        self.assertGreaterEqual(least_gap, 0.01)
        self.assertEqual(count, len(peers))

    def set_for_this_test(self, path, value):
        self.addCleanup(path.write_text, path.read_text())
        path.write_text(str(value))

    def test_paths_that_waited_for_room_do_not_start_together(self):
        """IPoIB asks the subnet administrator about each new neighbour. The kernel's trace shows when each is made."""
        Card("hca0")
        bring_up()
        run("mount", "-t", "tracefs", "tracefs", self.tmp)
        self.addCleanup(run, "umount", self.tmp)
        for name, value in (("gc_thresh2", 32), ("gc_thresh3", 64)):
            self.set_for_this_test(Path("/proc/sys/net/ipv4/neigh/default") / name, value)
        ip("link add filler up type dummy\n" + "".join(
            f"neigh add 10.5.0.{n} dev filler lladdr 02:00:00:00:00:01 nud reachable\n" for n in range(1, 62)))
        self.set_for_this_test(self.tmp / "events/neigh/neigh_create/enable", 1)
        peers = [f"10.0.0.{n}" for n in range(2, 22)]
        ping = Process("sh", "-c", f"exec {CTL} ping --timeout 0.5 {' '.join(peers)} 2>&1")
        self.addCleanup(ping.close)
        self.assertIn("waiting for room", ping.line())
        ip("link del filler")

        def starts():
            trace = (self.tmp / "trace").read_text()
            return [float(time) for time in re.findall(r"([\d.]+): neigh_create: family 2 dev ib0 ", trace)]

        wait_equal(lambda: len(starts()), len(peers))
        times = starts()
        self.assertGreaterEqual(min(later - earlier for earlier, later in zip(times, times[1:])), 0.01)
