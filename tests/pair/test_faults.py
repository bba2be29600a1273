"""ping names each fault. It runs without privilege, and the peer runs no part of rdma-mapd."""

import contextlib
import json
import unittest

from support.advice import cure
from support.harness import AS_NOBODY, CTL, HOSTS, ctl, ctl_json, wait_equal, wait_for
from support.network import LINUX_6_1
from support.pair import HERE, PATIENT, PING_GROUPS, RAILS, RXE, SIW, THERE, PairTest, pick, ping, verdicts

PEERS = [RXE.peer, RXE.peer6, SIW.peer, SIW.peer6]
STEPS = "route_step neighbour_step mtu_step rdma_step data_step"
FINE = (None, None)


@contextlib.contextmanager
def beyond_the_peer(mtu):
    """10.9.0.2, behind the peer as a router, on a link with this MTU."""
    with (THERE.setting("/proc/sys/net/ipv4/ip_forward", "1"),
          THERE.changed(f"link add far mtu {mtu} up type dummy ; addr add 10.9.0.1/24 dev far\n"
                        "route add unreachable 10.9.1.0/24", "link del far ; route del 10.9.1.0/24")):
        yield


class Healthy(PairTest):
    def test_every_step_and_the_rail(self):
        paths = ping(*PATIENT, *PEERS, "--count", 3, status=4)
        self.assertEqual(pick(paths, "peer address device sent received full_size"), [
            (RXE.peer, "10.0.0.1", "rxe0", 3, 3, 4156), (RXE.peer6, "fd00::1", "rxe0", 3, 3, 4176),
            (SIW.peer, "10.0.1.1", "siw1", 3, 3, 9000), (SIW.peer6, "fd01::1", "siw1", 3, 3, 9000)])
        self.assertEqual(pick(paths, STEPS), 2 * [("ok", "ok", "ok", "ok", "skipped")]
                         + 2 * [("ok", "ok", "ok", "unknown", "skipped")])
        self.assertEqual(pick(paths, "result"), 2 * [("passed",)] + 2 * [("unproved",)])
        for path in paths:
            self.assertTrue(0 < path["rtt_min_us"] <= path["rtt_us"] <= path["rtt_max_us"], path)
        self.assertRegex(ctl("ping", *PATIENT, RXE.peer).stdout,
                         r"(?m)^10.0.0.2 +10.0.0.1 +rxe0:1 +1 +ok +ok +- +ok +ok +- +[\d.]+ ms\n\n1 of 1 path passed")
        self.assertEqual(ctl("ping", *PATIENT, RXE.peer, "10.0.0.1", "-o", "device,local,failed_step").stdout,
                         "rxe0 false -\nrxe0 true -\n")

    def test_an_iwarp_peer_with_no_device_is_unproved(self):
        with THERE.without_device(SIW):
            report = ctl("ping", *PATIENT, SIW.peer, status=4).stdout
        self.assertIn("0 of 1 path passed, and 1 could not be proved.", report)
        self.assertIn("only TCP answered", report)

    def test_icmp_is_filtered(self):
        with THERE.firewall("icmp type echo-request drop; icmpv6 type echo-request drop"):
            paths = ping(*PEERS, "--timeout", 4, status=4)
        self.assertEqual(pick(paths, "mtu_step failed_step"), 4 * [("unknown", None)])

    def test_names_recordings_and_link_local_addresses(self):
        recording = self.tmp / "peer.json"
        recording.write_text(THERE.run(CTL, "record"))
        (own := self.tmp / "own.json").write_text(ctl("record").stdout)
        hosts = HERE.read("/etc/hosts") + "192.0.2.1 far\n10.0.0.2 far\n10.0.1.2 far\n"
        with HERE.setting("/etc/hosts", hosts), HERE.setting("/etc/host.conf", "multi on\n"):
            paths = ping(*PATIENT, recording, own, "far", "fe80::5054:ff:fe00:200%eth0", status=4)
        self.assertEqual(sorted(pick(paths, "peer peer_name peer_device device"), key=str), sorted([
            (RXE.peer, "node2", "rxe0", "rxe0"), (SIW.peer, "node2", "siw1", "siw1"),
            (RXE.peer, "far", None, "rxe0"), (SIW.peer, "far", None, "siw1"),
            ("fe80::5054:ff:fe00:200%eth0", None, None, "rxe0")], key=str))
        self.assertEqual(pick(ping(*PATIENT, recording, "-6", "--device", "siw1", status=4), "peer"), [(SIW.peer6,)])

    def test_all_rails(self):
        with HERE.changed("route add 10.0.0.2 via 10.0.1.9 metric 9 ; route add 10.0.0.2 dev eth0",
                          "route flush 10.0.0.2"):
            self.assertEqual(pick(ping(RXE.peer, "--all", status=1), "device cause"),
                             [("rxe0", None), ("siw1", "no-gateway")])
            self.assertEqual(pick(ping(*PATIENT, RXE.peer, "--from", "10.0.0.1"), "device"), [("rxe0",)])


class Faults(PairTest):
    def test_no_route(self):
        self.assertEqual(verdicts(ping("192.0.2.1", "fd09::2", status=1)), 2 * [("route", "no-route")])

    def test_the_wrong_vlan(self):
        with HERE.on_vlan(7), THERE.on_vlan(8):
            (recording := self.tmp / "peer.json").write_text(THERE.run(CTL, "record"))
            paths = ping("10.7.0.2", "10.7.1.2", recording, status=1)
            self.assertEqual(sorted(pick(paths, "peer failed_step cause"), key=str), sorted([
                ("10.7.0.2", "neighbour", "no-neighbour"), ("10.7.1.2", "neighbour", "no-neighbour"),
                ("10.7.0.2", "neighbour", "wrong-vlan"), ("10.7.1.2", "neighbour", "wrong-vlan"),
                (RXE.peer, *FINE), (SIW.peer, *FINE)], key=str))
            self.assertIn("on VLAN 7", paths[0]["message"])
            self.assertRegex(next(path["message"] for path in paths if path["cause"] == "wrong-vlan"),
                             "on VLAN 7.* on VLAN 8")
            wait_equal(lambda: ctl("route", "10.7.0.2", "-o", "state,next_hop_failed").stdout, "active true\n")
            self.assertIn("(failed)", ctl("route", "10.7.0.2").stdout)
            self.assertIs(ctl_json("route", RXE.peer)["answers"][0]["next_hop_failed"], False)

    def test_a_cable_that_is_pulled_here(self):
        with HERE.unplugged(*RAILS):
            paths = ping(RXE.peer, SIW.peer, status=1)
        self.assertEqual(pick(paths, "device failed_step cause"),
                         [("rxe0", "route", "no-carrier"), ("siw1", "route", "no-carrier")])

    def test_a_cable_that_is_pulled_there(self):
        """The kernel still has the MACs of the first two."""
        ping(*PATIENT, RXE.peer, SIW.peer, status=4)
        HERE.ip("neigh flush to fd00::/8")
        with THERE.unplugged(*RAILS):
            paths = ping(RXE.peer, SIW.peer, RXE.peer6, SIW.peer6, status=1)
        self.assertEqual(pick(paths, "neighbour_step failed_step cause"),
                         2 * [("unknown", "rdma", "peer-silent")] + 2 * [("failed", "neighbour", "no-neighbour")])

    def test_roce_is_dropped(self):
        for name, fault, cause in (
                ("on the way there", THERE.dropping_roce(), "rdma-blocked"),
                ("on the way back", HERE.dropping_roce(), "rdma-blocked"),
                ("with an error", THERE.firewall("udp dport 4791 reject with icmpx admin-prohibited"), "prohibited")):
            with self.subTest(name), fault:
                paths = ping(RXE.peer, RXE.peer6, SIW.peer, status=1)
                self.assertEqual(verdicts(paths), 2 * [("rdma", cause)] + [FINE])
                self.assertIn("4791", paths[0]["message"])

    def test_roce_may_not_leave(self):
        """A probe that the firewall refused would leave rxe unable to connect."""
        for verdict in ("drop", "reject"):
            with self.subTest(verdict), HERE.firewall(f"udp dport 4791 {verdict}", "output"):
                self.assertEqual(verdicts(ping(RXE.peer, RXE.peer6, "10.0.0.1", status=1)),
                                 2 * [("rdma", "blocked-here")] + [FINE])
        ping(*PATIENT, RXE.peer)

    @unittest.skipIf(LINUX_6_1, "on Linux 6.1 this rping can never be ended")
    def test_rxe_after_another_programs_packet_was_refused(self):
        """The device cannot connect until doctor's commands are run."""
        with HERE.firewall("udp dport 4791 drop", "output"):
            rping = self.spawn("rping", "-c", "-a", RXE.peer)
            wait_for(lambda: "state ERR" in HERE.run("rdma", "resource", "show", "qp"), "failed queue pair")
        rping.kill()
        paths = ping(RXE.peer, status=None)
        cure("gsi-failed")
        self.assertEqual(verdicts(paths), [("rdma", "gsi-failed")])
        ping(*PATIENT, RXE.peer)

    def test_tcp_shows_that_the_peer_is_up(self):
        ping(*PATIENT, RXE.peer)
        with THERE.firewall("udp dport 4791 drop; icmp type echo-request drop"):
            self.assertEqual(pick(ping(RXE.peer, "--timeout", 3, status=1), "neighbour_step mtu_step cause"),
                             [("ok", "unknown", "rdma-blocked")])

    def test_tcp_is_dropped(self):
        with THERE.firewall("tcp dport != 4420 drop"):
            self.assertEqual(verdicts(ping(SIW.peer, status=1)), [("rdma", "rdma-blocked")])
            ping(*PATIENT, SIW.peer, "--port", 4420, status=4)

    def test_some_probes_are_lost(self):
        with THERE.firewall("udp dport 4791 numgen inc mod 5 == 3 drop"):
            paths = ping(RXE.peer, "--count", 4, "--timeout", 4, status=1)
        self.assertEqual(pick(paths, "cause sent received"), [("lossy", 4, 3)])

    def test_a_black_hole_and_the_size_that_passes(self):
        """By ICMP echo as a user and as root, and by UDP where a user may not send that."""
        for name, guest, groups, prefix, size in (("echo", THERE, "0 65535", AS_NOBODY, 1500),
                                                  ("raw", HERE, "1 0", (), 2345),
                                                  ("udp", THERE, "1 0", AS_NOBODY, 1404)):
            with self.subTest(name), guest.black_hole(size), HERE.setting(PING_GROUPS, groups):
                paths = ping(*PATIENT, *PEERS, status=1, prefix=prefix)
                self.assertEqual(pick(paths, "failed_step cause passing_size"), 4 * [("mtu", "mtu-black-hole", size)])

    def test_without_icmp_it_claims_no_more_than_it_saw(self):
        """UDP tests one direction, and the peer's limit on ICMP errors can end the search for a size."""
        with HERE.setting(PING_GROUPS, "1 0"):
            self.assertRegex(ctl("ping", *PATIENT, RXE.peer6, prefix=AS_NOBODY).stdout, "only towards the peer")
            with THERE.firewall("meta length gt 1500 drop; udp dport 33434 numgen inc mod 1000 > 1 drop"):
                (path,) = ping(SIW.peer6, status=1)
        self.assertEqual(pick([path], "cause passing_size"), [("mtu-black-hole", None)])
        self.assertNotIn("lower", path["check_here"])

    def test_a_smaller_mtu_at_the_peer(self):
        """TCP adapts to it. Where the peer's card drops larger frames, only its recording shows that."""
        with THERE.with_mtu(1500):
            (recording := self.tmp / "peer.json").write_text(THERE.run(CTL, "record"))
            self.assertEqual(pick(ping(*PATIENT, *PEERS, status=1), "cause passing_size"),
                             [("peer-mtu", 1500), ("peer-mtu", 1496), FINE, FINE])
            with THERE.black_hole():
                self.assertEqual(dict(pick(ping(*PATIENT, recording, status=1), "device cause")),
                                 {"rxe0": "mtu-black-hole", "siw1": None})

    def test_a_narrow_route_stops_only_rxe(self):
        with HERE.changed("route add 10.0.0.2 dev eth0 mtu 1500 ; route add 10.0.1.2 dev eth1 mtu 1500",
                          "route del 10.0.0.2 ; route del 10.0.1.2"):
            self.assertEqual(pick(ping(*PATIENT, RXE.peer, SIW.peer, status=1), "cause passing_size"),
                             [("route-mtu", 1500), FINE])

    def test_the_gateway_that_is_named_is_the_one_that_was_asked(self):
        with HERE.changed("route add 10.8.0.0/24 nexthop via 10.0.0.77 nexthop via 10.0.0.2", "route del 10.8.0.0/24"):
            paths = ping("--timeout", 0.5, *(f"10.8.0.{n}" for n in range(1, 13)), status=1)
        self.assertEqual(set(pick(paths, "gateway cause")), {("10.0.0.77", "no-gateway")})

    def test_a_recording_that_cannot_be_a_working_peer(self):
        (recording := self.tmp / "peer.json").write_text(
            THERE.run(CTL, "record").replace("10.0.0.2", "10.0.0.1").replace("a00:2", "a00:1"))
        self.assertEqual(dict(pick(ping(*PATIENT, recording, status=1), "peer cause")),
                         {"10.0.0.1": "duplicate-address", SIW.peer: None})
        recording.write_text((HOSTS / "mlx5-roce.json").read_text().replace("10.0.1.1", "10.0.1.2"))
        self.assertEqual(pick(ping(recording, "--device", "siw1", status=1), "peer cause"),
                         [(SIW.peer, "transport-differs")])

    def test_a_redirect_is_no_refusal(self):
        """The router passes the probes on to a dead host on our own link, and tells us of the shorter way."""
        with (beyond_the_peer(9000),
              THERE.changed("neigh add 10.0.1.99 dev eth1 lladdr 02:00:00:00:00:99", "neigh del 10.0.1.99 dev eth1"),
              HERE.changed(f"route add 10.0.1.99 via {SIW.peer}", "route del 10.0.1.99")):
            self.assertEqual(pick(ping("10.0.1.99", status=1), "cause"), [("peer-silent",)])

    def test_what_a_router_says(self):
        with beyond_the_peer(1400), HERE.changed("route add 10.9.0.0/16 via 10.0.0.2", "route del 10.9.0.0/16"):
            paths = ping("10.9.0.2", "10.9.1.2", status=1)
        self.assertEqual(pick(paths, "gateway failed_step cause passing_size"),
                         [(RXE.peer, "mtu", "router-mtu", 1400), (RXE.peer, "rdma", "unreachable", None)])

    def test_a_full_neighbour_table(self):
        with HERE.setting("/proc/sys/net/ipv4/neigh/default/gc_thresh3", "0"):
            self.assertEqual(verdicts(ping(RXE.peer, "--timeout", 0.5, status=1)),
                             [("neighbour", "neighbour-table-full")])

    def test_a_peer_with_no_rdma_device(self):
        """An iWARP peer answers TCP all the same, so there the step is never called ok."""
        with THERE.without_device(RXE, unload=True), THERE.without_device(SIW):
            self.assertEqual(pick(ping(RXE.peer, RXE.peer6, SIW.peer, status=1), "rdma_step cause"),
                             2 * [("failed", "no-rdma-on-peer")] + [("unknown", None)])
            self.assertEqual(verdicts(ping(SIW.peer, "--data", status=1)), [("data", "no-server")])

    def test_no_access_to_rdma_cm_is_no_fault_of_the_path(self):
        HERE.run("chmod", "600", "/dev/infiniband/rdma_cm")
        self.addCleanup(HERE.run, "chmod", "666", "/dev/infiniband/rdma_cm")
        (path,) = ping(RXE.peer, status=1)
        self.assertEqual(path["cause"], "cannot-probe")
        self.assertIn("rdma_cm: Permission denied", path["message"])

    def test_many_failures_of_one_kind_are_told_once(self):
        text = ctl("ping", "--timeout", 0.5, *(f"10.0.0.{n}" for n in range(100, 112)), status=1).stdout
        self.assertEqual(text.count("Check there"), 1)
        self.assertRegex(text, r"Also fails: +10.0.0.101, [^a-z]+and\s+3\s+more\n\n0 of 12 paths passed")


class RoutedIwarp(PairTest):
    """The peer is its own gateway, and its firewall stands in for a spine."""

    def test_flows_and_classes(self):
        far = "10.8.0.2"
        with (THERE.changed(f"addr add {far}/32 dev eth1", f"addr del {far}/32 dev eth1"),
              HERE.changed(f"route add {far} via {SIW.peer}", f"route del {far}")):
            self.serve()
            fields = "cause flows flows_lost tclass"
            self.assertEqual(pick(ping(*PATIENT, far, "--tclass", 104), fields), [(None, 16, 0, 104)])
            with THERE.firewall("tcp sport & 1 == 1 drop"):
                (path,) = ping(far, "--timeout", 4, "--flows", 32, status=1)
            self.assertEqual((path["cause"], path["flows"]), ("some-flows-lost", 32))
            with THERE.firewall("ip dscp 26 drop"):
                self.assertEqual(verdicts(ping(far, "--timeout", 4, "--tclass", 104, status=1)),
                                 [("rdma", "class-blocked")])


class Cluster(PairTest):
    def test_compare_reads_what_ping_writes(self):
        files = [self.tmp / "node1.json", self.tmp / "node2.json"]

        def run_everywhere(status):
            files[0].write_text(HERE.run(CTL, "ping", "--json", "--timeout", 3, RXE.peer, SIW.peer, status=status))
            files[1].write_text(THERE.run(CTL, "ping", "--json", "--timeout", 3, "10.0.0.1", "10.0.1.1",
                                          status=status))
            return json.loads(ctl("compare", "--json", *files, status=status).stdout)["findings"]

        self.assertEqual(run_everywhere(4), [])
        with THERE.unplugged(RXE):
            (finding,) = run_everywhere(1)
        self.assertRegex(finding["subject"], "node2.*rxe0:1")
