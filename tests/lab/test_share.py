"""rdma-mapctl share: other people's servers, and each call against the kernel's own behaviour."""

import errno
import json
import os
import re
import socket

from support.harness import AS_NOBODY, BUILD, Daemon, Process, run, wait_equal, wait_for
from support.listening import PORT, fields, freeze, wait_log
from support.network import SIW_SERVER, bond, ip, rdma, veth
from support.releases import first_release
from support.sharing import CONFIG, OTHER_PORT, OWN_PORT, SCRIPT, ShareLab, failure

WAYS = ("poll", "ppoll", "select", "pselect", "epoll", "edge", "oneshot")


class OnEachDriver:
    """Mixed into one class for each driver."""

    def test_rping_rdma_server_and_perftest_serve_their_own_clients(self):
        self.start()
        self.assertIn("rdma_bind_addr: ", run("rping", "-s", "-p", PORT, "-a", "10.0.0.1", status=None).stderr)
        first, second = self.rping_server("--device", "r0"), self.rping_server("--device", "r1:1")
        self.listend.wait_workers(2)
        self.assertEqual([self.rping(address) for address in ("10.0.0.1", "10.0.1.1", "10.0.7.1")], [True] * 3)
        self.assertEqual(self.handed_over(), {first.pid: 1, second.pid: 2})
        for server, client, word in (
                (("rdma_server", "-p", OTHER_PORT), ("rdma_client", "-s", "10.0.7.1", "-p", OTHER_PORT), "end 0"),
                (("ib_write_bw", "-R", "-d", "r0", "-p", OTHER_PORT, "-n", 5, "-s", 64, "-F"),
                 ("ib_write_bw", "-R", "-d", "r0", "-p", OTHER_PORT, "-n", 5, "-s", 64, "-F", "10.0.0.1"),
                 "BW average")):
            self.listend.wait_workers(0, OTHER_PORT)
            process = self.share(*server)
            self.listend.wait_workers(1, OTHER_PORT)
            self.assertIn(word, run(*client, timeout=60).stdout)
            self.assertEqual(process.wait(), 0, process.log())
            self.assertIn(word.encode(), process.popen.stdout.read())
        ip(veth("e2", "10.0.2.1/24"))
        late = self.rping_server("--netdev", "e2")
        self.listend.wait_workers(3)
        rdma(f"link add r2 type {self.driver} netdev e2")
        wait_for(lambda: self.rping("10.0.2.1"), "connection to a new device")
        self.assertEqual(self.handed_over()[late.pid], 1)

    def test_requests_look_the_same_and_so_do_their_answers(self):
        def scenario(server: Process, port: int) -> list[str]:
            seen = self.calls(server, "channel 0", "id 0 0", f"bind 0 10.0.0.1 {port}", "listen 0")
            client = self.dial(port=port, more="0 3 5 1 9")
            seen += [server.ask("get 0"), server.ask("get 0"), client.line(), client.ask("close"), server.ask("get 0")]
            client = self.dial(port=port)
            seen += [server.ask("get 0 reject"), client.line()]
            seen += [server.ask("nonblock 0"), server.ask("get 0"), server.ask("listen 0")]
            return seen + [server.ask("wait 0 poll 30"), server.ask("destroy 0")]

        self.start()
        seen = self.assert_as_without(scenario)
        self.assertEqual(seen[3], f"device=r0 address=10.0.0.1 port={PORT}")
        self.assertRegex(seen[4], r"depths=5,3 .* data=\d+,9 ")
        self.assertEqual(seen[8:14:2], ["DISCONNECTED", "REJECTED data=busy", failure(errno.EAGAIN)])

    def test_synchronous_ids_and_migration(self):
        def scenario(server: Process, port: int) -> list[str]:
            seen = self.calls(server, "channel 0", "channel 1", "id 0 sync", f"bind 0 0.0.0.0 {port}", "listen 0")
            client = self.dial(port=port)
            seen += [server.ask("request 0"), client.line(), server.ask("migrate 0 0"), server.ask("migrate 0 1")]
            client = self.dial(port=port)
            seen += [server.ask("wait 1 poll 20000"), server.ask("wait 0 poll 0"),
                     server.ask("get 1 keep"), server.ask("get 1"), client.line()]
            # This waits until the listen's events have been acknowledged.
            self.in_thread(server, "migrate 0 sync")
            seen += [server.ask("ack"), server.line(), server.ask("close 0")]
            client = self.dial(port=port)
            return seen + [server.ask("request 0"), client.line()]

        self.start()
        self.assertEqual(sum(line.startswith("ESTABLISHED o") for line in self.assert_as_without(scenario)), 3)

    def test_the_request_that_an_only_rping_was_killed_with_goes_to_the_next(self):
        self.start()
        doomed = self.rping_server()
        self.listend.wait_workers(1)
        freeze(doomed)
        client = self.spawn("rping", "-c", "-a", "10.0.0.1", "-p", PORT, "-C", 2, "-V", "-v")
        wait_equal(lambda: self.listend.port()["workers"][0]["state"], "stalled")
        doomed.kill()
        other = self.rping_server()
        self.assertRegex(client.line(), "^ping data")
        self.assertEqual(self.handed_over(), {other.pid: 1})

    def test_replacing_one_of_two_rpings_loses_no_request_that_it_had_not_read(self):
        """One client at a time: rping has room for one request, and loses the first of two by itself."""
        self.start()
        doomed, _ = self.rping_server(), self.rping_server()
        self.listend.wait_workers(2)
        freeze(doomed)
        stream = self.spawn("sh", "-c", f"until [ -e {self.tmp}/end ]; do rping -c -a 10.0.0.1 -p {PORT} -C 2 -V;"
                            " echo $?; done")
        self.listend.wait_count("reassigned", 1)
        doomed.kill()
        new = self.rping_server()
        wait_for(lambda: self.handed_over().get(new.pid), "connection to the new server")
        (self.tmp / "end").touch()
        self.assertEqual(stream.wait(), 0)
        self.assertEqual(stream.popen.stdout.read().split(), [b"0"] * self.listend.port()["handed_over"])

    def test_replacing_a_server_loses_no_request_that_it_had_not_read(self):
        self.start()
        idle = self.listening()
        waiting = [self.dial() for _ in range(2)]
        self.assertEqual(idle.ask("wait 0 poll 20000"), "ready=1")
        servers = [self.share(BUILD / "tests/tools/listen_server", "plain", PORT, "quiet") for _ in range(2)]
        self.listend.wait_workers(3)
        self.assertEqual(idle.ask("destroy 0"), "ok")
        self.assertEqual([client.line().split()[0] for client in waiting], ["ESTABLISHED"] * 2)
        client = self.client()
        client.popen.stdin.write(f"knock 10.0.0.1 {PORT}\n".encode())
        for _ in range(3):
            wait_for(lambda: min(self.handed_over().get(server.pid, 0) for server in servers) > 2, "turns")
            self.assertEqual(servers[0].line(), "started")
            self.assertEqual(servers.pop(0).ask("remove"), "0")
            servers.append(self.share(BUILD / "tests/tools/listen_server", "plain", PORT, "quiet"))
        result = fields(client.ask(""))
        self.assertEqual((result["rejected"], result["failed"]), ("0", "0"))
        self.listend.wait_count("handed_over", int(result["served"]) + 2)


class OnRxe(OnEachDriver, ShareLab):
    def test_a_server_on_a_bonds_address_follows_failover_only_under_share(self):
        ip(bond("b0", "active-backup", "e0", "e1") + "addr add 10.0.0.1/24 dev b0\nlink set b0 type bond primary e0")
        rdma("link add r0 type rxe netdev e0 ; link add r1 type rxe netdev e1")
        mapd = self.start_daemon()
        wait_equal(lambda: mapd.best("10.0.0.1", "device", "state"), ("r0", "active"))
        self.listend = self.start_listend("--port", PORT, "--port", OTHER_PORT)
        self.rping_server(address="10.0.0.1")
        endpoint = self.share("rdma_server", "-s", "10.0.0.1", "-p", OTHER_PORT)
        self.listend.wait_workers(1, OTHER_PORT)
        alone = self.spawn("rping", "-s", "-P", "-a", "10.0.0.1", "-p", OWN_PORT)
        self.listend.wait_workers(1)
        wait_for(lambda: self.rping("10.0.0.1", OWN_PORT), "connection")
        self.assertTrue(self.rping("10.0.0.1"))
        ip("link set e0p down")
        wait_equal(lambda: mapd.best("10.0.0.1", "device", "state"), ("r1", "active"))
        self.assertEqual((self.rping("10.0.0.1"), self.rping("10.0.0.1", OWN_PORT)), (True, False))
        run("rdma_client", "-s", "10.0.0.1", "-p", OTHER_PORT, timeout=30)
        self.assertEqual(endpoint.wait(), 0)
        findings = json.loads(mapd.ctl("doctor", "--json", status=None).stdout)["findings"]
        self.assertEqual([finding["subject"] for finding in findings if finding["id"] == "listener-stranded"],
                         [f"10.0.0.1:{OWN_PORT}"])
        self.assertIsNone(alone.popen.poll())

    def start_bond_beside_siw(self) -> Daemon:
        """The siw port has a VLAN with an IPv6 address, and one with an IPv4 address that is down."""
        ip(bond("b0", "active-backup", "e0", "e1") + "addr add 10.0.0.1/24 dev b0\nlink set b0 type bond primary e0\n"
           + veth("e2", "10.0.2.1/24") + "link add e2.7 link e2 up type vlan id 7\naddr add fd07::1/64 dev e2.7 nodad\n"
           + "link add e2.8 link e2 type vlan id 8\naddr add 10.0.8.1/24 dev e2.8")
        rdma("link add r0 type rxe netdev e0 ; link add r1 type rxe netdev e1 ; link add s2 type siw netdev e2")
        mapd = self.start_daemon()
        mapd.wait_active("10.0.0.1", "10.0.2.1", "fd07::1")
        return mapd

    def test_the_wildcard_beside_siw_gives_way_to_a_tcp_server_and_to_a_vlan(self):
        def ipv4_listens() -> set[str]:
            return {address for address in self.listend.listens() if "." in address}

        self.start_bond_beside_siw()
        with socket.create_server(("", PORT)):
            self.listend = self.start_listend("--port", PORT)
            self.assertEqual(ipv4_listens(), {"10.0.0.1"})
        wait_equal(ipv4_listens, {"0.0.0.0"})
        ip("link set e2.8 up")
        wait_equal(ipv4_listens, {"10.0.0.1", "10.0.2.1", "10.0.8.1"})
        ip("link del e2.8")
        wait_equal(ipv4_listens, {"0.0.0.0"})

    def test_a_wildcard_server_beside_siw_rejects_nobody_during_a_failover(self):
        mapd = self.start_bond_beside_siw()
        self.listend = self.start_listend("--port", PORT)
        server = self.listening(address="::")
        # With the map frozen, the moment after the failover lasts as long as the test needs.
        freeze(mapd)
        ip("link set e0p down")
        probe = self.spawn(SCRIPT)
        wait_for(lambda: "device=r1" in self.calls(probe, "id 0 sync", "bind 0 10.0.0.1 0", "destroy 0")[1], "GID")
        for address, device in (("10.0.0.1", "r1"), ("10.0.2.1", "s2"), ("fd07::1", "s2")):
            client = self.dial(address)
            server.ask("thread get 0 reject")
            self.assertEqual((client.line(), fields(server.line())["device"]), ("REJECTED data=busy", device))

    def test_options_that_are_set_on_the_listen_reach_its_connections(self):
        def accepted(server: Process, port: int) -> dict[str, str]:
            self.calls(server, "channel 0", "id 0 0", "option 0 tos 106", "option 0 timeout 11",
                       f"bind 0 0.0.0.0 {port}", "listen 0")
            self.assert_serves(server, self.dial(port=port))
            return fields(server.ask("qp"))

        self.start()
        alone, shared = accepted(self.spawn(SCRIPT), OWN_PORT), accepted(self.share(SCRIPT), PORT)
        # On RoCE the kernel gives both ends the client's class.
        self.assertEqual(shared, {"class": alone["class"], "timeout": "11"})

    def test_a_request_that_a_server_was_told_of_stays_with_it(self):
        self.start()
        slow, client = self.listening(), self.dial()
        self.assertEqual(slow.ask("wait 0 poll 20000"), "ready=1")
        other = self.listening()
        wait_equal(lambda: self.listend.port()["workers"][0]["state"], "stalled")
        self.assert_serves(other, self.dial())
        self.assert_serves(slow, client)
        # It has caught up, so the next request is its turn.
        self.assert_serves(slow, self.dial())
        self.assertEqual(self.listend.port()["reassigned"], 0)

    def test_a_request_is_taken_back_from_a_server_that_was_told_of_the_one_before(self):
        self.start()
        slow, client = self.listening(), self.dial()
        self.assertEqual(slow.ask("wait 0 poll 20000"), "ready=1")
        self.assert_serves(slow, client)
        client = self.dial()
        wait_equal(lambda: self.listend.port()["workers"][0]["state"], "stalled")
        self.assert_serves(self.listening(), client)

    def test_a_server_that_catches_up_gets_the_request_of_one_that_is_stopped(self):
        self.start()
        slow, first = self.listening(), self.dial()
        self.assertEqual(slow.ask("wait 0 poll 20000"), "ready=1")
        wait_equal(lambda: self.listend.port()["workers"][0]["state"], "stalled")
        freeze(self.listening())
        second = self.dial()
        wait_equal(lambda: [worker["state"] for worker in self.listend.port()["workers"]], ["stalled"] * 2)
        self.assert_serves(slow, first)
        self.assert_serves(slow, second)

    def test_ece_reaches_the_server(self):
        def scenario(server: Process, port: int) -> list[str]:
            self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {port}", "listen 0")
            client = self.share(SCRIPT)
            self.calls(client, "id 0 sync", f"thread ece 0 10.0.0.1 {port}")
            return [server.ask("get 0 reject"), client.line()]

        self.start()
        request, outcome = self.assert_as_without(scenario)
        self.assertEqual((fields(request)["ece"], outcome), ("abcdef,12345678", failure(errno.ECONNREFUSED)))

    def test_the_bound_address_is_the_selector_unless_one_is_given(self):
        self.start()
        both, ipv4 = self.listening(address="::"), self.listening()
        one, vlan = self.listening(address="10.0.1.1"), self.listening("--subnet", "10.0.7.0/24", address="10.0.0.1")
        clients = []
        for server, address in ((both, "fd00::1"), (ipv4, "10.0.0.1"), (one, "10.0.1.1"), (vlan, "10.0.7.1")):
            clients.append(self.dial(address))
            self.assertEqual(self.assert_serves(server, clients[-1])["address"], address)
        ipv4.kill()
        self.assertEqual(self.assert_serves(both, self.dial())["address"], "10.0.0.1")
        self.assertEqual(self.assert_serves(self.listening(address="127.0.0.1"), self.dial())["address"], "10.0.0.1")
        # Two listens on one channel, and a third on another.
        server = self.share(SCRIPT)
        self.calls(server, "channel 0", "channel 1", "id 0 0", "id 1 0", "id 2 1", "afonly 0",
                   f"bind 0 :: {OTHER_PORT}", f"bind 1 10.0.0.1 {OTHER_PORT}", f"bind 2 10.0.1.1 {OTHER_PORT}",
                   "listen 0", "listen 1", "listen 2")
        for address, channel, listen in (("10.0.0.1", 0, "1"), ("10.0.1.1", 1, "2"), ("fd00::1", 0, "0")):
            clients.append(self.dial(address, OTHER_PORT))
            self.assertEqual(self.assert_serves(server, clients[-1], channel)["listen"], listen)
        self.assertRegex(self.dial("10.0.7.1", OTHER_PORT).line(), "^REJECTED")

    def test_a_restart_of_listend_wakes_no_way_of_waiting(self):
        self.start()
        servers = {}
        for number, way in enumerate((*WAYS, "get"), 1):
            ip(f"addr add 10.0.0.{number + 1}/24 dev e0")
            server = servers[f"10.0.0.{number + 1}"] = self.share(SCRIPT)
            self.calls(server, "channel 0")
            # It waits before anything listens.
            self.in_thread(server, "get 0" if way == "get" else f"wait 0 {way} 120000")
            self.calls(server, "id 0 0", f"bind 0 10.0.0.{number + 1} {PORT}", "listen 0")
        self.restart_listend()
        self.listend.wait_workers(len(servers))
        client = self.client()
        for address, server in servers.items():
            wait_log(server, "Joined port")
            self.assertEqual(server.ask("wait 0 poll 0"), "ready=0")
            client.popen.stdin.write(f"connect {address} {PORT}\n".encode())
            if server.line() == "ready=1":
                self.assertRegex(server.ask("get 0"), "^CONNECT_REQUEST")
            self.assertRegex(client.line(), "^ESTABLISHED")
            self.assertEqual(len(server.log().splitlines()), 2)
        # A wait ends on time, however often it is woken to try again.
        server = self.listening()
        self.listend.kill()
        self.assertEqual([server.ask(f"wait 0 {way} 100") for way in WAYS], ["ready=0"] * len(WAYS))

    def test_a_request_outlasts_any_number_of_servers_that_never_read_it(self):
        self.start()
        server, client = self.listening(), self.dial()
        for _ in range(9):
            self.assertEqual(server.ask("wait 0 poll 20000"), "ready=1")
            self.calls(server, "destroy 0", "id 0 0", f"bind 0 0.0.0.0 {PORT}", "listen 0")
        self.assert_serves(server, client)

    def test_a_slow_server_keeps_its_requests_until_another_can_take_them(self):
        self.start()
        slow = self.listening(port=OTHER_PORT)
        # More than the port's backlog, and for longer than its wait.
        clients = [self.dial(port=OTHER_PORT) for _ in range(3)]
        wait_equal(lambda: self.listend.port(OTHER_PORT)["workers"][0]["state"], "stalled")
        clients += [self.dial(port=OTHER_PORT) for _ in range(3)]
        unwanted = self.dial("fd00::1", OTHER_PORT)
        self.assertRegex(unwanted.line(), "^REJECTED")
        events = [slow.ask("get 0").split()[0] for _ in range(4)]
        other = self.share(BUILD / "tests/tools/listen_server", "plain", OTHER_PORT, "quiet")
        self.assertEqual([client.line().split()[0] for client in clients], ["ESTABLISHED"] * 6)
        # What was taken back is no event.
        while slow.ask("wait 0 poll 0") == "ready=1":
            events.append(slow.ask("get 0").split()[0])
        self.assertEqual(events.count("CONNECT_REQUEST"), events.count("ESTABLISHED"))
        wait_equal(lambda: self.handed_over(OTHER_PORT), {slow.pid: len(events) // 2, other.pid: 6 - len(events) // 2})

    def test_other_ports_addresses_and_datagram_ids_pass_through(self):
        self.start(CONFIG + f"[c]\nport = {OWN_PORT}\naddress = 10.0.1.1\n")
        for options, port in (((), OWN_PORT), ((), 4431), (("--port", PORT), 4432)):
            server = self.listening(*options, address="10.0.0.1", port=port)
            self.assert_serves(server, self.dial(port=port))
            self.calls(server, "id 1 0 udp", f"bind 1 10.0.0.1 {PORT}", "listen 1", "destroy 1")
            self.assertEqual((server.log(), os.listdir(f"/proc/{server.pid}/task")), ("", [str(server.pid)]))
        self.calls(server, "id 1 0")
        self.assertEqual(server.ask(f"bind 1 0.0.0.0 {OTHER_PORT}"), failure(errno.EADDRNOTAVAIL))
        self.calls(server, "id 2 sync", f"bind 2 10.0.0.1 {PORT}")
        self.assertEqual(server.ask("ece 2 10.0.0.1 1"), failure(errno.EADDRINUSE))
        self.assertEqual([port["workers"] for port in self.listend.ports()], [[]] * 3)

    def test_a_refusal_fails_the_listen_and_says_why(self):
        self.start()
        for prefix, options, port, code, cause in (
                (AS_NOBODY, (), PORT, errno.EACCES, "User 65534 may not join port 4420."),
                ((), ("--port", OWN_PORT), OWN_PORT, errno.EADDRNOTAVAIL, "does not share port 4430.")):
            server = self.share(SCRIPT, options=options, prefix=prefix)
            self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {port}")
            self.assertEqual(server.ask("listen 0"), failure(code))
            self.assertRegex(server.log(), f"^rdma-mapctl share: [^\n]*{cause}[^\n]*\n$")

    def test_without_listend_only_a_named_port_waits_for_it(self):
        self.start()
        self.listend.stop()
        alone = self.listening(port=OWN_PORT)
        self.assertRegex(alone.log(), "^rdma-mapctl share: No rdma-listend answers.*--port.\n$")
        self.assert_serves(alone, self.dial(port=OWN_PORT))
        early = self.listening("--port", PORT)
        early.ask("thread get 0")
        self.listend = self.start_listend("--port", PORT)
        self.assertRegex(self.dial().line(), "^ESTABLISHED")
        early.kill()
        self.assert_serves(self.listening(), self.dial())
        self.assert_serves(self.listening(port=4431), self.dial(port=4431))

    def test_an_rdma_listend_of_another_release_fails_the_listen_and_is_named(self):
        self.start()
        self.listend.stop()
        self.listend = self.start_listend("--port", PORT, build=first_release(), version=1)
        server = self.share(SCRIPT)
        self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {PORT}")
        self.assertEqual(server.ask("listen 0"), failure(errno.EPROTONOSUPPORT))
        self.assertRegex(server.log(), "^rdma-mapctl share: rdma-listend speaks version 1 .* restart it.\n$")


class OnSiw(OnEachDriver, ShareLab):
    driver = "siw"
    priority = SIW_SERVER

    def test_a_type_of_service_reaches_the_drivers_listen(self):
        """siw makes no use of it, so a probe in the kernel shows what a card's driver would be given."""
        def given_to_driver(server: Process, port: int, tos: int) -> None:
            (tracing / "trace").write_text("")
            self.calls(server, "channel 0", "id 0 0", f"option 0 tos {tos}", f"bind 0 10.0.0.1 {port}", "listen 0")
            self.assertEqual(set(re.findall(r"tos=(\d+)", (tracing / "trace").read_text())), {str(tos)})
            self.assert_serves(server, self.dial(port=port))

        self.start()
        (tracing := self.tmp / "tracing").mkdir()
        run("mount", "-t", "tracefs", "none", tracing)
        self.addCleanup(run, "umount", tracing)
        (tracing / "kprobe_events").write_text("p:listen iw_cm_listen tos=cm_id->tos:u8")
        self.addCleanup((tracing / "kprobe_events").write_text, "")
        (tracing / "events/kprobes/listen/enable").write_text("1")
        self.addCleanup((tracing / "events/kprobes/listen/enable").write_text, "0")
        given_to_driver(self.spawn(*self.priority, SCRIPT), OWN_PORT, 106)
        for tos in (106, 32):
            given_to_driver(server := self.share(SCRIPT), PORT, tos)
            server.kill()
