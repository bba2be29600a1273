"""Listeners and shared ports on the kernel's rdma_cm, with rxe and with siw."""

import errno
import itertools
import json
import os
import resource
import signal
import socket
from typing import Any

from support.harness import AS_NOBODY, BUILD, DEADLINE, Process, run, wait_equal, wait_for
from support.listening import (DISCONNECT, FEW_RETRIES, HOLD, PORT, READ, REJECT, TCP_PORT,
                               TOO_LONG, ListeningTest, descriptors, fields, freeze, tcp_echo,
                               wait_log)
from support.network import LabTest, bond, devices, ip, rdma, veth
from support.processors import races

OWN_PORT = 4430  # for a listener in a process, beside the shared port
MOST = 1000  # a depth over every limit


def has_unread_offer(worker: Process) -> bool:
    return any(f"pid={worker.pid}," in line and line.split()[2] != "0"
               for line in run("ss", "--unix", "--processes").stdout.splitlines())


class ListenLab(ListeningTest, LabTest):
    driver = "rxe"

    def add_device(self, device: str, netdev: str) -> None:
        rdma(f"link add {device} type {self.driver} netdev {netdev}")

    def start(self, *arguments: Any, config: str = "") -> None:
        """r0 with 10.0.0.1, and both daemons."""
        ip(veth("e0", "10.0.0.1/24"))
        self.add_device("r0", "e0")
        self.mapd = self.start_daemon()
        self.mapd.wait_active("10.0.0.1")
        self.listend = self.start_listend(
            *arguments, config=config or ("" if arguments else f"[p]\nport = {PORT}\nwait = 8\n"))

    def echo_server(self) -> Process:
        server = self.spawn(BUILD / "examples/echo-server", "--port", OWN_PORT, env=self.env)
        wait_log(server, "Listening on")
        return server

    def assert_reaches(self, server: Process, address: str, device: str, port: int = PORT) -> None:
        """With rdma-core's own client."""
        self.assertIn("end 0", run("rdma_client", "-s", address, "-p", port, timeout=30).stdout)
        self.assertEqual(server.line().split()[:2], [device, address.split("%")[0]])

    def assert_comes_to_reach(self, client: Process, server: Process, address: str, device: str,
                              port: int = PORT) -> None:
        wait_for(lambda: client.ask(f"connect {address} {port}").startswith("ESTABLISHED"),
                 f"connection to {address}:{port}")
        self.assertEqual(client.ask("echo"), "echoed")
        client.ask("close")
        self.assertEqual(server.line().split()[:2], [device, address])

    def assert_connects(self, client: Process, port: int = PORT,
                        action: int = HOLD) -> dict[str, str]:
        reply = client.ask(f"connect 10.0.0.1 {port} {action}")
        self.assertRegex(reply, "^ESTABLISHED")
        return fields(reply)

    def delete_device(self, device: str) -> None:
        run("rdma", "link", "del", device, timeout=DEADLINE)


class OnEachDriver:
    """Mixed into one class for each driver."""

    def test_each_address_reaches_its_devices_worker(self):
        ip(veth("e0", "10.0.0.1/24", "10.0.0.2/24 label e0:1") + veth("e1", "10.0.1.1/24")
           + "link add e1.7 link e1 up type vlan id 7\naddr add 10.0.7.1/24 dev e1.7\n"
           + "addr add fd00:1::1/64 dev e1 nodad")
        self.add_device("r0", "e0")
        self.add_device("r1", "e1")
        owners = {"10.0.0.1": "r0", "10.0.0.2": "r0", "10.0.1.1": "r1", "10.0.7.1": "r1",
                  "fd00:1::1": "r1"}
        mapd = self.start_daemon()
        mapd.wait_active(*owners)
        listend = self.start_listend("--port", PORT, "--tcp-port", TCP_PORT)
        workers = {name: self.echo_worker("--device", name) for name in ("r0", "r1")}
        tcp_workers = {name: self.echo_worker("--device", name, "--tcp") for name in ("r0", "r1")}
        server = self.echo_server()
        listend.wait_workers(2)
        listend.wait_workers(2, TCP_PORT)
        for address, device in owners.items():
            self.assert_reaches(workers[device], address, device)
            self.assert_reaches(server, address, device, OWN_PORT)
            self.assertTrue(tcp_echo(self.tcp(address)))
            self.assertEqual(tcp_workers[device].line().split()[:2], [device, address])
        rest = self.echo_worker("--tcp")
        listend.wait_workers(3, TCP_PORT)
        self.assertTrue(tcp_echo(self.tcp()))
        self.assertEqual(rest.line().split()[:2], ["-", "127.0.0.1"])
        port = json.loads(mapd.ctl("listeners", "--json").stdout)["ports"][0]
        self.assertEqual({worker["device"]: worker["handed_over"] for worker in port["workers"]},
                         {"r0": 2, "r1": 3})
        listens = {listen["address"]: listen["device"] for listen in port["listens"]
                   if not listen["address"].startswith("fe80")}
        self.assertEqual(listens, owners if self.driver == "siw" else {"0.0.0.0": None, "::": None})

    def test_addresses_and_devices_come_and_go(self):
        self.start(config=f"[any]\nport = {PORT}\n[one]\nport = 4422\naddress = 10.0.1.1\n")
        pinned = self.spawn(BUILD / "examples/echo-worker", "--port", 4422, env=self.env)
        servers = {PORT: self.echo_worker(), OWN_PORT: self.echo_server()}
        client = self.client()
        self.assertEqual(self.listend.port(4422)["listens"][0]["state"], "waiting")
        ip("addr add 10.0.0.9/24 dev e0")
        for port, server in servers.items():
            self.assert_comes_to_reach(client, server, "10.0.0.9", "r0", port)
        ip(veth("e1", "10.0.1.1/24"))
        for again in (False, True):
            if again:  # the client's librdmacm would keep the devices open
                client.kill()
                self.delete_device("r1")
                self.delete_device("r0")
            self.add_device("r1", "e1")
            client = self.client() if again else client
            for port, server in {**servers, 4422: pinned}.items():
                self.assert_comes_to_reach(client, server, "10.0.1.1", "r1", port)

    def test_removal_waits_for_the_release_and_for_nothing_else(self):
        self.start(config=f"[used]\nport = {PORT}\n[idle]\nport = 4422\nwait = 8\n")
        servers = [self.server("listener", "address=10.0.0.1", port=OWN_PORT),
                   self.server("worker", prefix=("unshare", "--user", "--map-root-user", "--net"))]
        self.assertIn("added r0", servers[0].log())
        client = self.client()
        for port in (OWN_PORT, PORT):
            self.assert_connects(client, port)
        client.popen.stdin.write(b"connect 10.0.0.1 4422\n")
        self.listend.wait_count("waiting", 1, 4422)
        freeze(self.listend)
        client.kill()
        wait_for(lambda: "link" not in "".join(line for line in rdma("res show qp").splitlines()
                                               if "type RC" in line), "end of the connections")
        removal = self.spawn("rdma", "link", "del", "r0")
        for server in servers:
            wait_log(server, "leaving r0")
            self.assertIsNone(removal.popen.poll())
            server.popen.stdin.write(b"release\n")
            wait_for(lambda: server.line() == "0", "release")
        self.assertEqual((removal.wait(), devices()), (0, []))
        wait_equal(lambda: servers[0].ask("listens"), f"10.0.0.1={-errno.ENXIO} ")
        self.listend.popen.send_signal(signal.SIGCONT)
        self.add_device("r0", "e0")
        wait_log(servers[0], "added r0", 2)
        wait_equal(lambda: servers[0].ask("listens"), "10.0.0.1=0 ")
        self.assertEqual(servers[1].ask("joined"), "1")
        self.listend.kill()
        wait_equal(lambda: servers[1].ask("joined"), "0")

    @races
    def test_replacing_a_worker_loses_no_connection(self):
        self.start()
        workers = [self.echo_worker("--device", "r0") for _ in range(2)]
        self.listend.wait_workers(2)
        client = self.client()
        client.popen.stdin.write(f"stream 10.0.0.1 {PORT}\n".encode())
        for _ in range(4):
            for worker in workers * 2:
                self.assertRegex(worker.line(), "^r0 ")
            self.assertEqual(workers.pop(0).stop(), 0)
            workers.append(self.echo_worker("--device", "r0"))
        result = fields(client.ask(""))
        self.assertEqual((result["rejected"], result["failed"]), ("0", "0"))
        self.listend.wait_count("handed_over", int(result["served"]))

    def test_connections_outlive_both_daemons(self):
        self.start("--port", PORT, "--tcp-port", TCP_PORT)
        worker, server = self.echo_worker(), self.echo_server()
        self.echo_worker("--tcp")
        clients = {PORT: self.client(), OWN_PORT: self.client()}
        for port, client in clients.items():
            self.assert_connects(client, port)
        stream = self.tcp("10.0.0.1")
        self.assertTrue(tcp_echo(stream))

        def assert_alive() -> None:
            self.assertEqual([client.ask("echo") for client in clients.values()], ["echoed"] * 2)
            self.assertTrue(tcp_echo(stream))

        self.mapd.kill()
        wait_log(self.listend, "There is no map")
        assert_alive()
        for port, each in ((PORT, worker), (OWN_PORT, server)):
            each.line()
            self.assert_reaches(each, "10.0.0.1", "r0", port)
        self.listend.kill()
        assert_alive()
        self.start_daemon()
        self.start_listend("--port", PORT, "--tcp-port", TCP_PORT)
        self.assert_reaches(worker, "10.0.0.1", "r0")
        assert_alive()

    def test_requests_of_a_stalled_or_dead_worker_go_to_another(self):
        def states() -> list[str]:
            return [worker["state"] for worker in self.listend.port()["workers"]]

        self.start()
        first, second = self.echo_worker("--device", "r0"), self.echo_worker()
        self.listend.wait_workers(2)
        client = self.client()
        freeze(first)
        self.assert_comes_to_reach(client, second, "10.0.0.1", "r0")
        self.assertIn("stalled", states())
        first.popen.send_signal(signal.SIGCONT)
        wait_log(first, "it was taken back after a stall")
        wait_equal(states, ["ready", "ready"])
        self.assert_comes_to_reach(client, first, "10.0.0.1", "r0")
        freeze(first)
        client.popen.stdin.write(f"connect 10.0.0.1 {PORT}\n".encode())
        wait_for(lambda: has_unread_offer(first), "unread offer")
        first.kill()
        self.assertRegex(client.line(), "^ESTABLISHED")
        self.assertEqual(client.ask("echo"), "echoed")
        self.listend.wait_count("handed_over", 3)
        # On a busy machine a worker may also stall while it opens its device.
        self.assertGreaterEqual(self.listend.port()["reassigned"], 2)
        self.assertEqual(self.listend.port()["rejected"], 0)

    def test_an_idle_worker_sends_no_receipt_and_gets_one_carrier(self):
        self.start()
        trace = self.tmp / "trace"
        self.server("worker", "quiet", prefix=("strace", "-D", "-o", str(trace), "-e", "trace=sendmsg,recvmsg"))
        self.listend.wait_workers(1)
        client = self.client()
        # A busy machine may stall the worker while it opens its device.
        self.assert_connects(client)
        self.assert_connects(client)
        before = len(trace.read_text())
        self.assertEqual(fields(client.ask(f"repeat 10.0.0.1 {PORT} 5"))["served"], "5")
        calls = trace.read_text()[before:]
        self.assertEqual([calls.count(word) for word in ("recvmsg(", "sendmsg(", "SCM_RIGHTS")], [5, 0, 0], calls)
        self.assertEqual(self.listend.port()["handed_over"], 7)

    def test_more_requests_than_a_worker_is_offered_at_once_are_each_served_once(self):
        self.start()
        worker = self.server("worker", "quiet")
        self.listend.wait_workers(1)
        clients = [self.client() for _ in range(18)]
        for client in clients:
            self.assert_connects(client)
        freeze(worker)
        for client in clients:
            client.popen.stdin.write(f"connect 10.0.0.1 {PORT}\n".encode())
        self.listend.wait_count("waiting", len(clients))
        worker.popen.send_signal(signal.SIGCONT)
        self.assertEqual([client.line().split()[0] for client in clients], ["ESTABLISHED"] * len(clients))
        self.listend.wait_count("handed_over", 2 * len(clients))
        self.assertEqual(self.listend.port()["workers"][0]["state"], "ready")

    def test_a_worker_serves_and_closes_after_it_has_changed_its_user_or_forked(self):
        def ends() -> int:
            return sum("LISTEN" not in line for line in rdma("resource show cm_id").splitlines())

        def connect_and_close() -> None:
            self.assert_connects(client)
            self.assertEqual(ends(), 2)
            client.ask("close")
            wait_equal(ends, 0)

        self.start()
        worker = self.server("worker", "quiet")
        self.listend.wait_workers(1)
        client = self.client()
        connect_and_close()
        for command in ("setuid", "fork"):
            self.assertEqual(worker.ask(command), "0")
            connect_and_close()
        self.assert_connects(client)
        self.assertEqual(worker.ask("fork"), "0")
        client.ask("close")
        wait_equal(ends, 0)
        self.assert_connects(client)
        worker.popen.kill()
        wait_equal(ends, 1)

    def test_workers_take_turns_when_few_descriptors_are_free(self):
        self.start()
        for _ in range(4):
            self.server("worker", "quiet")
        self.listend.wait_workers(4)
        used = set(map(int, os.listdir(f"/proc/{self.listend.pid}/fd")))
        limits = resource.prlimit(self.listend.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.listend.pid, resource.RLIMIT_NOFILE, (sorted(set(range(200)) - used)[2], limits[1]))
        client = self.client()
        for _ in range(8):
            self.assert_connects(client)
            client.ask("close")
        resource.prlimit(self.listend.pid, resource.RLIMIT_NOFILE, limits)
        self.assertEqual([worker["handed_over"] for worker in self.listend.port()["workers"]], [2] * 4)

    def check_depths(self, client: Process, server: Process, port: int, *depths: int) -> None:
        reply = client.ask(f"connect 10.0.0.1 {port} {READ} " + " ".join(map(str, depths)))
        self.assertRegex(reply, "^ESTABLISHED")
        ours, theirs = fields(reply), fields(server.line())
        limits = [int(limit) for limit in theirs["limits"].split(",")]
        offered = [min(depths[0], limits[0]), min(depths[1], limits[1])]
        agreed = [min(depths[2], offered[1], limits[0]), min(depths[3], offered[0], limits[1])]
        self.assertEqual(ours["offered"], "{},{}".format(*offered))
        self.assertEqual(theirs["agreed"], "{},{}".format(*agreed))
        self.assertEqual(client.ask("read"), "reads={},{}".format(*(8 * bool(n) for n in agreed)))
        if self.driver == "rxe" and all(n & (n - 1) == 0 for n in agreed):
            self.assertEqual((theirs["qp"], ours["qp"]),
                             ("{},{}".format(*agreed), "{1},{0}".format(*agreed)))

    def test_depths_follow_the_rule(self):
        self.start()
        servers = {PORT: self.server("worker"), OWN_PORT: self.server("listener", port=OWN_PORT)}
        client = self.client()
        asked = [(0, 0), (0, 4), (4, 0), (2, 16), (5, 3), (MOST, MOST)]
        wished = [(0, 0), (1, 8), (8, 0), (MOST, MOST)]
        for (port, server), theirs, ours in itertools.product(servers.items(), asked, wished):
            with self.subTest(port=port, asked=theirs, wished=ours):
                self.check_depths(client, server, port, *theirs, *ours)

    def test_private_data_rejects_and_disconnects(self):
        self.start(config=f"[p]\nport = {PORT}\nwait = 2\n")
        servers = {PORT: self.server("worker", "refuse", "device=r0:1", "netdev=e0",
                                     "subnet=10.0.0.0/24"),
                   OWN_PORT: self.server("listener", "refuse", port=OWN_PORT)}
        self.listend.wait_workers(1)
        client = self.client()
        limit, transport = {"rxe": (196, "roce"), "siw": (251, "iwarp")}[self.driver]
        for port, server in servers.items():
            self.assertEqual(client.ask(f"connect 10.0.0.1 {port}"), "REJECTED data=")
            wait_log(server, "r0 are turned away until it can be set up: No space")
            server.ask("admit")
            wait_log(server, "added r0")
            self.assertEqual(client.ask(f"connect 10.0.0.1 {port} {REJECT}"), "REJECTED data=busy")
            self.assertEqual(self.assert_connects(client, port, TOO_LONG)["data"], str(limit))
            self.assertRegex(server.line(), f"has {limit + 1} bytes.* at most {limit}")
            self.assertRegex(server.line(), f"device=r0 verbs=r0 port=1 netdev=e0 "
                             f"transport={transport} mapped=1 peer=10.0.0.1 ")
            self.assert_connects(client, port, DISCONNECT)
            self.assertEqual(client.ask("wait"), "DISCONNECTED")
        self.assertIn(f"notify {-errno.EISCONN if self.driver == 'rxe' else 0}\n",
                      servers[PORT].log())
        self.assertEqual([servers[OWN_PORT].line().split()[0], servers[OWN_PORT].ask("remove")],
                         ["request", "0"])
        # To a local address, siw may learn of the closed port within rdma_connect() itself.
        self.assertRegex(client.ask(f"connect 10.0.0.1 {OWN_PORT}"), "^(REJECTED|CONNECT_ERROR)")

    def test_only_permitted_users_join_and_nothing_leaks(self):
        self.start(config=f"[open]\nport = {PORT}\nusers = 65534\n"
                          "[closed]\nport = 4422\nbacklog = 1\nwait = 8\n")
        refused = self.spawn(*AS_NOBODY, BUILD / "examples/echo-worker", "--port", 4422,
                             env=self.env)
        self.assertEqual(refused.wait(), 1)
        self.assertIn("User 65534 may not join port 4422", refused.log())

        def usage() -> tuple[int, str]:
            return descriptors(self.listend), rdma("resource show")

        start = wait_for(lambda: (now := usage()) == usage() and now, "rest")
        client, blocker = self.client(), self.client()
        blocker.popen.stdin.write(b"connect 10.0.0.1 4422\n")
        self.listend.wait_count("waiting", 1, 4422)
        self.assertEqual(fields(client.ask("repeat 10.0.0.1 4422 50"))["rejected"], "50")
        for _ in range(4):
            worker = self.server("worker", "quiet", prefix=tuple(AS_NOBODY))
            self.assertRegex(client.ask(f"connect 10.0.0.1 {PORT} {REJECT}"), "^REJECTED")
            self.assertEqual(fields(client.ask(f"repeat 10.0.0.1 {PORT} 250"))["served"], "250",
                             client.log()[-200:] + worker.log() + self.listend.log())
            self.assert_connects(client)
            worker.kill()
        self.assertRegex(blocker.line(), "^REJECTED")
        self.assertEqual(self.listend.port(4422)["rejections"],
                         {"no-worker": 1, "queue-full": 50, "failed": 0})
        client.kill()
        blocker.kill()
        wait_equal(usage, start)


class OnRxe(OnEachDriver, ListenLab):
    def test_a_bonds_address_follows_failover_and_a_remade_device(self):
        ip(bond("b0", "active-backup", "e0", "e1") + "addr add 10.0.0.1/24 dev b0\nlink set b0 type bond primary e0")
        self.add_device("r0", "e0")
        self.add_device("r1", "e1")
        mapd = self.start_daemon()
        wait_equal(lambda: mapd.best("10.0.0.1", "device", "state"), ("r0", "active"))
        listend = self.start_listend(
            config=f"[any]\nport = {PORT}\n[one]\nport = 4422\naddress = 10.0.0.1\n")
        servers = {PORT: self.echo_worker(), OWN_PORT: self.echo_server(),
                   4422: self.spawn(BUILD / "examples/echo-worker", "--port", 4422, env=self.env)}
        pinned = self.server("listener", "address=10.0.0.1", port=4431)

        def assert_served_on(device: str) -> None:
            wait_equal(lambda: listend.listens(4422), {"10.0.0.1": device})
            client = self.client()
            for port, server in servers.items():
                self.assert_comes_to_reach(client, server, "10.0.0.1", device, port)
            if pinned.popen.poll() is None:
                wait_for(lambda: "ESTABLISHED" in client.ask("connect 10.0.0.1 4431"), "connection")
                self.assertEqual(fields(pinned.line())["verbs"], device)
            client.kill()

        assert_served_on("r0")
        ip("link set e0p down")
        assert_served_on("r1")
        pinned.kill()
        self.delete_device("r1")
        wait_equal(lambda: listend.listens(4422), {})
        self.add_device("r1", "e1")
        assert_served_on("r1")

    def test_flow_control_and_retry_counts_reach_the_other_end(self):
        """iWARP has neither. Each end's queue pair uses the RNR count that its peer wished for."""
        self.start()
        servers = {PORT: self.server("worker"), OWN_PORT: self.server("listener", port=OWN_PORT)}
        client = self.client()
        for port, server in servers.items():
            for action, expected in ((HOLD, [("1", "7,7")] * 2),
                                     (FEW_RETRIES, [("0", "5,2"), ("0", "5,3")])):
                ends = self.assert_connects(client, port, action), fields(server.line())
                self.assertEqual([(end["flow"], end["retries"]) for end in ends], expected)

    def test_an_iwarp_device_arrives_beside_a_wildcard_listen(self):
        other = self.enterContext(socket.create_server(("", OWN_PORT)))
        self.start()
        worker, server, client = self.echo_worker(), self.echo_server(), self.client()
        self.assertEqual(set(self.listend.listens()), {"0.0.0.0", "::"})
        self.assert_comes_to_reach(client, worker, "10.0.0.1", "r0")
        ip(veth("e1") + "link add e1.7 link e1 up type vlan id 7\naddr add 10.0.7.1/24 dev e1.7")
        rdma("link add s1 type siw netdev e1")
        self.assert_comes_to_reach(client, worker, "10.0.7.1", "s1")
        self.assert_comes_to_reach(client, worker, "10.0.0.1", "r0")
        # One listen fails for the TCP server; the others stay, and it is retried.
        wait_log(server, f"Cannot listen on 10.0.7.1:{OWN_PORT} (rdma_cm) yet: another program")
        self.assert_comes_to_reach(client, server, "10.0.0.1", "r0", OWN_PORT)
        other.close()
        self.assert_comes_to_reach(client, server, "10.0.7.1", "s1", OWN_PORT)

    def test_serves_without_any_map_and_through_a_rename(self):
        ip(veth("e0", "10.0.0.1/24"))
        self.add_device("r0", "e0")
        self.start_listend("--port", PORT)
        worker, server = self.echo_worker("--device", "r0"), self.echo_server()
        own, held = self.server("listener", port=4431), self.client()
        self.assert_reaches(worker, "10.0.0.1", "r0")
        self.assert_connects(held, 4431)
        self.assertRegex(own.line(), "device=r0 .* transport=roce mapped=0 ")
        own.kill()
        self.assert_connects(held, OWN_PORT)
        server.line()
        rdma("dev set r0 name fast0")
        self.start_daemon().wait_active("10.0.0.1")
        wait_log(server, "Following the map again")
        self.assert_reaches(server, "10.0.0.1", "fast0", OWN_PORT)
        self.assertEqual(held.ask("echo"), "echoed")
        held.kill()
        self.delete_device("fast0")


class OnSiw(OnEachDriver, ListenLab):
    """All share one processor, and the servers have priority, for the reason given at SIW_SERVER."""

    driver = "siw"

    def setUp(self) -> None:
        super().setUp()
        cpus = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, {min(cpus)})

    def spawn(self, *command: Any, **options: Any) -> Process:
        process = super().spawn(*command, **options)
        if any(str(word).endswith(("server", "worker")) for word in command):
            os.sched_setscheduler(process.pid, os.SCHED_FIFO, os.sched_param(1))
        return process
