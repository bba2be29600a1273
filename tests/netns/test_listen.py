"""rdma-listend's queues, selectors, permissions and limits, on TCP, which needs no device."""

import errno
import json
import os
import random
import resource
import select
import shutil
import signal
import socket
import struct
import threading
import time
import unittest
from typing import Any

from support.harness import BUILD, DEADLINE, run, wait_equal, wait_for
from support.listening import (ADOPTED, DECLINED, LISTEND, OFFER, RECEIPT, STATUS, TCP_PORT,
                               WIRE_VERSION, ListeningTest, descriptors, dial, join_packet, state_of,
                               tcp_echo, verdict, wait_log)
from support.network import NetworkTest, ip, veth

ANSWER = BUILD / "tests/tools/answer"


def can_change_user() -> bool:
    with open("/proc/self/uid_map") as ranges:
        return int(ranges.read().split()[2]) > 65534


class RawWorker:
    """A worker that speaks the protocol itself, one step at a time."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def has_offer(self) -> bool:
        return bool(select.select([self.connection], [], [], 0)[0])

    def read_offer(self) -> None:
        offer, carriers, _, _ = socket.recv_fds(self.connection, 4096, 1)
        kind, self.serial = struct.unpack_from("II", offer)
        assert kind == OFFER, offer
        self.carrier = socket.socket(fileno=carriers[0])

    def answer(self, outcome: int) -> None:
        self.carrier.close()
        self.connection.send(struct.pack("III", RECEIPT, self.serial, outcome))

    def take_out(self) -> socket.socket:
        self.carrier.setblocking(False)
        return socket.socket(fileno=socket.recv_fds(self.carrier, 1, 1)[1][0])

    def adopt(self) -> str:
        """The local address of the next connection."""
        self.read_offer()
        with self.take_out() as connection:
            self.answer(ADOPTED)
            return connection.getsockname()[0]


class SharedTcpPort(ListeningTest, NetworkTest):
    def start(self, settings: str = "", **options: Any) -> None:
        self.mapd = self.start_daemon()
        self.listend = self.start_listend(
            config=f"[test]\nprotocol = tcp\nport = {TCP_PORT}\n{settings}", **options)

    def port(self) -> dict[str, Any]:
        return self.listend.port(TCP_PORT)

    def ask(self, packet: bytes) -> tuple[int, str]:
        with dial(self.directory) as connection:
            connection.send(packet)
            return verdict(connection)

    def join(self, **selector: Any) -> RawWorker:
        connection = self.enterContext(dial(self.directory))
        connection.send(join_packet(TCP_PORT, **selector))
        self.assertEqual(verdict(connection)[0], 0)
        return RawWorker(connection)

    def assert_reset(self, connection: socket.socket) -> None:
        with self.assertRaises(ConnectionResetError):
            connection.recv(1)

    def test_the_most_specific_worker_wins_and_equals_take_turns(self):
        ip(veth("e0", "10.0.0.1/24", "10.0.0.2/24") + veth("e1", "10.0.1.1/24", "10.1.0.1/24",
                                                           "11.0.0.1/24", "fd00::1/64 nodad"))
        self.start()
        rest = [self.join(), self.join()]
        winners = {"10.1.0.1": self.join(subnet="10.0.0.0/8"),
                   "10.0.1.1": self.join(subnet="10.0.0.0/16"),
                   "10.0.0.1": self.join(netdev=b"e0"),
                   "10.0.0.2": self.join(subnet="10.0.0.2/32"),
                   "fd00::1": self.join(subnet="fd00::/8")}
        idle = self.join(device=b"mlx5_0")
        for address, worker in [*winners.items(), *(("11.0.0.1", each) for each in rest * 3)]:
            self.tcp(address)
            self.assertEqual(worker.adopt(), address)
        self.assertFalse(idle.has_offer())
        self.listend.wait_count("handed_over", 11, TCP_PORT)

    def test_a_new_address_waits_for_the_map_and_reaches_its_netdevs_worker(self):
        ip(veth("e0"))
        self.start("address = 10.0.0.1")
        rest, chosen = self.join(), self.join(netdev=b"e0")
        self.mapd.popen.send_signal(signal.SIGSTOP)
        ip("addr add 10.0.0.1/24 dev e0")
        self.tcp("10.0.0.1")
        self.listend.wait_count("queued", 1, TCP_PORT)
        self.mapd.popen.send_signal(signal.SIGCONT)
        self.assertEqual(chosen.adopt(), "10.0.0.1")
        self.assertFalse(rest.has_offer())

    def test_requests_wait_in_a_bounded_queue_and_are_then_rejected(self):
        self.start("backlog = 3\nwait = 1")
        before = time.monotonic()
        waiting = [self.tcp() for _ in range(3)]
        self.listend.wait_count("queued", 3, TCP_PORT)
        with self.assertRaises(ConnectionResetError):
            self.tcp().recv(1)
        for connection in waiting:
            self.assert_reset(connection)
        self.assertGreaterEqual(time.monotonic() - before, 1)
        self.assertEqual(self.port()["rejections"], {"no-worker": 3, "queue-full": 1, "failed": 0})
        self.assertEqual(self.listend.log().count("Rejected a request"), 1)

    def test_a_late_worker_gets_all_that_waits(self):
        self.start("wait = 8")
        waiting = [self.tcp() for _ in range(100)]
        self.listend.wait_count("waiting", 100, TCP_PORT)
        self.echo_worker("--tcp")
        self.assertTrue(all(tcp_echo(connection) for connection in waiting))

    def test_a_stalled_worker_finds_its_carrier_empty(self):
        self.start()
        slow, other = self.join(subnet="127.0.0.0/8"), self.join()
        client = self.tcp()
        slow.read_offer()
        self.assertEqual(other.adopt(), "127.0.0.1")
        self.assertEqual(client.recv(1), b"")
        self.assertRaises(BlockingIOError, slow.take_out)
        self.tcp()
        other.adopt()
        self.assertEqual([worker["state"] for worker in self.port()["workers"]],
                         ["stalled", "ready"])
        slow.answer(DECLINED)
        wait_log(self.listend, "answers again")
        self.tcp()
        slow.adopt()

    def test_a_declined_or_abandoned_request_moves_on_but_an_adopted_one_does_not(self):
        self.start()
        declining, dying, last = (self.join(subnet=f"127.0.0.0/{n}") for n in (24, 16, 8))
        rest = self.join()
        self.tcp()
        declining.read_offer()
        declining.answer(DECLINED)
        dying.read_offer()
        dying.connection.close()
        last.read_offer()
        last.take_out().close()
        last.connection.close()
        self.listend.wait_count("handed_over", 1, TCP_PORT)
        self.assertEqual((self.port()["reassigned"], rest.has_offer()), (2, False))
        dying.carrier.close()
        last.carrier.close()

    def test_workers_start_first_and_outlive_restarts_and_a_deleted_directory(self):
        worker = self.echo_worker("--tcp")
        wait_log(worker, "Waiting for rdma-listend")
        self.start()
        held = self.tcp()
        for end in (self.listend.kill, lambda: self.assertEqual(self.listend.stop(), 0)):
            self.assertTrue(tcp_echo(held))
            end()
            self.listend = self.start_listend("--tcp-port", TCP_PORT)
            self.assertTrue(tcp_echo(self.tcp()))
        self.mapd.kill()
        shutil.rmtree(self.directory)
        wait_log(self.listend, "The socket was deleted, and has been created again")
        self.assertEqual(self.port()["workers"][0]["pid"], worker.pid)
        self.assertTrue(tcp_echo(held))

    def test_an_empty_runtime_dir_means_the_environments_for_a_worker_too(self):
        self.start()
        worker = self.spawn(ANSWER, "", env=self.env)
        self.assertEqual(worker.ask(f"join {TCP_PORT}"), "open")
        self.tcp()
        self.assertRegex(worker.ask("next"), "^127.0.0.1 lo ")

    def test_a_relative_runtime_dir_outlives_chdir_however_deep_it_is(self):
        for place in (self.tmp, self.tmp / ("deep" * 30)):
            place.mkdir(exist_ok=True)
            listend = self.spawn(LISTEND, "--runtime-dir", "run", "--tcp-port", TCP_PORT, cwd=place)
            wait_log(listend, "Listening on 0.0.0.0")
            worker = self.spawn(ANSWER, "run", cwd=place)
            self.assertEqual([worker.ask(f"join {TCP_PORT}"), worker.ask("chdir /")], ["open", "0"])
            self.tcp()
            self.assertRegex(worker.ask("next"), "^127.0.0.1 ")
            listend.stop()

    def test_the_example_echoes_more_than_the_buffers_hold(self):
        self.start()
        self.echo_worker("--tcp")
        data, connection = random.Random(1).randbytes(16 << 20), self.tcp()
        sender = threading.Thread(target=connection.sendall, args=(data,))
        sender.start()
        self.assertTrue(tcp_echo(self.tcp()))
        with connection.makefile("rb") as stream:
            self.assertTrue(stream.read(len(data)) == data)
        sender.join()

    def test_a_failed_listen_is_reported_and_retried_while_the_others_stay(self):
        other = self.enterContext(socket.create_server(("127.0.0.2", TCP_PORT)))
        self.start("address = 127.0.0.1 127.0.0.2")
        self.assertEqual([listen["state"] for listen in self.port()["listens"]],
                         ["listening", "failed"])
        self.assertIn("127.0.0.2:4421 (TCP) yet: another program has the port", self.listend.log())
        other.close()
        wait_equal(lambda: len(self.listend.listens(TCP_PORT)), 2)

    @unittest.skipUnless(can_change_user(), "needs root")
    def test_who_may_join(self):
        self.start("users = 1001\ngroups = 2000")
        for user, group, more, admitted in ((1001, 1, "", True), (1002, 2000, "", True),
                                            (1002, 1, "5,2000", True), (1002, 1001, "5", False)):
            worker = self.echo_worker("--tcp", prefix=(
                "setpriv", f"--reuid={user}", f"--regid={group}",
                f"--groups={more}" if more else "--clear-groups"))
            wait_log(worker, "Joined" if admitted else f"User {user} may not join port 4421")
        self.assertEqual([worker["uid"] for worker in self.port()["workers"]], [1001, 1002, 1002])

    def test_bad_messages_get_a_refusal_that_names_the_cause(self):
        self.start()
        for packet, code, words in (
                (join_packet(9), errno.ENOENT, "does not share port 9"),
                (join_packet(TCP_PORT, protocol=0), errno.ENOENT, "for tcp, not for rdma"),
                (join_packet(TCP_PORT, version=WIRE_VERSION - 1)[:124], errno.EPROTONOSUPPORT, "restart that process"),
                (join_packet(TCP_PORT, version=WIRE_VERSION + 1) + bytes(4000), errno.EPROTONOSUPPORT,
                 f"not version {WIRE_VERSION}. Upgrade and restart rdma-listend"),
                (join_packet(TCP_PORT) + b"x", errno.EBADMSG, "not a message"),
                (join_packet(TCP_PORT)[:-1], errno.EBADMSG, "not a message"),
                (join_packet(TCP_PORT, device=b"x" * 64), errno.EBADMSG, "not a message"),
                (b"\x01", errno.EBADMSG, "not a message"),
                (b"\xff" * 100000, errno.EBADMSG, "not a message")):
            status, message = self.ask(packet)
            self.assertEqual(status, code, message)
            self.assertIn(words, message)
        worker = self.join()
        worker.connection.send(struct.pack("III", RECEIPT, 1, ADOPTED))
        self.assertEqual(worker.connection.recv(1), b"")

    @unittest.skipUnless(can_change_user(), "needs root")
    def test_one_users_silent_connections_are_limited_and_others_are_served(self):
        self.start("users = 1001")
        before = descriptors(self.listend)
        silent = [self.enterContext(dial(self.directory)) for _ in range(500)]
        self.assertEqual(verdict(silent[-1])[0], errno.EUSERS)
        self.assertLessEqual(descriptors(self.listend), before + 65)
        self.echo_worker("--tcp", prefix=("setpriv", "--reuid=1001"))
        self.assertTrue(tcp_echo(self.tcp()))
        self.assertEqual(silent[0].recv(1), b"")
        self.assertEqual(self.listend.log().count("Refused process"), 1)

    def test_workers_are_limited_and_a_reader_that_stalls_holds_nobody_up(self):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.start()
        for _ in range(1024):
            self.join(device=b"\x01" * 63, netdev=b"\xff" * 15)
        self.assertEqual(self.ask(join_packet(TCP_PORT))[0], errno.EUSERS)
        stalled = self.enterContext(dial(self.directory))
        stalled.send(struct.pack("II", STATUS, WIRE_VERSION))
        self.assertEqual(len(self.port()["workers"]), 1024)

    def test_survives_running_out_of_descriptors(self):
        self.start("wait = 8")
        self.echo_worker("--tcp")
        self.listend.wait_workers(1, TCP_PORT)
        limits = resource.prlimit(self.listend.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.listend.pid, resource.RLIMIT_NOFILE,
                         (descriptors(self.listend) + 1, limits[1]))
        clients = [self.tcp() for _ in range(20)]
        wait_log(self.listend, "Too many open files")
        wait_equal(lambda: state_of(self.listend), "S")
        resource.prlimit(self.listend.pid, resource.RLIMIT_NOFILE, limits)
        self.assertTrue(all(tcp_echo(client) for client in clients))

    def test_a_worker_without_descriptors_leaves_requests_to_others(self):
        self.start()
        starved = self.echo_worker("--tcp")
        self.listend.wait_workers(1, TCP_PORT)
        limits = resource.prlimit(starved.pid, resource.RLIMIT_NOFILE)
        other = self.join()
        for room in (0, 1):  # none for the carrier; none for the socket in it
            resource.prlimit(starved.pid, resource.RLIMIT_NOFILE,
                             (descriptors(starved) + room, limits[1]))
            self.tcp()
            other.adopt()
            wait_log(starved, "Too many open files", room + 1)

    def test_random_worker_faults_lose_no_request_and_leak_nothing(self):
        self.start("wait = 8")
        chance = random.Random(4)
        start = wait_for(lambda: (now := descriptors(self.listend)) == descriptors(self.listend)
                         and now, "rest")
        for _ in range(1000):
            with socket.create_connection(("127.0.0.1", TCP_PORT), DEADLINE) as client:
                for fault in chance.choices(("decline", "die", "die unread"), k=chance.randrange(4)):
                    worker = self.join()
                    if fault != "die unread":
                        worker.read_offer()
                        worker.answer(DECLINED) if fault == "decline" else worker.carrier.close()
                    worker.connection.close()
                worker = self.join()
                worker.adopt()
                worker.connection.close()
                self.assertEqual(client.recv(1), b"")
        self.assertEqual((self.port()["handed_over"], self.port()["rejected"]), (1000, 0))
        wait_equal(lambda: descriptors(self.listend), start)

    def test_listeners_and_metrics_show_the_same_counts(self):
        self.start("address = 127.0.0.1\nbacklog = 1\nwait = 8")
        worker = self.join(netdev=b"lo")
        self.tcp()
        worker.adopt()
        worker.connection.close()
        self.join(device=b"007", netdev=b'a"\x1b\xff', subnet="fd00::/8")
        self.tcp()
        self.listend.wait_count("waiting", 1, TCP_PORT)
        with self.assertRaises(ConnectionResetError):
            self.tcp().recv(1)
        me = [str(os.getpid()), str(os.getuid())]
        self.assertEqual([line.split() for line in self.mapd.ctl("listeners").stdout.splitlines()
                          if line[:1].isdigit()],
                         [["4421", "tcp", "test", "1", "1", "1", "0", "1"],
                          ["4421", "127.0.0.1", "-", "-", "listening", "-"],
                          ["4421", *me, "007", "-", 'a"\\x1b\\xff', "fd00::/8", "ready", "0"]])
        self.assertEqual(json.loads(self.mapd.ctl("listeners", "--json").stdout), {"ports": [{
            "name": "test", "protocol": "tcp", "port": TCP_PORT, "backlog": 1, "wait": 8,
            "handed_over": 1, "queued": 1, "waiting": 1, "reassigned": 0, "rejected": 1,
            "rejections": {"no-worker": 0, "queue-full": 1, "failed": 0},
            "listens": [{"address": "127.0.0.1", "netdev": None, "device": None,
                         "state": "listening", "message": None}],
            "workers": [{"pid": os.getpid(), "uid": os.getuid(), "device": "007",
                         "device_port": None, "netdev": 'a"\x1b\\xff', "subnet": "fd00::/8",
                         "state": "ready", "handed_over": 0}]}]})
        labels = '{protocol="tcp",port="4421"'
        self.assertEqual([line.removeprefix("rdmamap_listend_")
                          for line in self.mapd.ctl("metrics").stdout.splitlines()
                          if line.startswith("rdmamap_listend_") and not line.endswith(" 0")],
                         ["up 1", f"handed_over_total{labels}}} 1", f"queued_total{labels}}} 1",
                          f"waiting{labels}}} 1", f'rejected_total{labels},reason="queue-full"}} 1',
                          f'listens{labels},state="listening"}} 1',
                          f'workers{labels},state="ready"}} 1'])

    def test_listeners_says_when_the_daemon_hangs_or_is_gone(self):
        self.start()
        self.listend.popen.send_signal(signal.SIGSTOP)
        self.assertIn("does not answer", self.mapd.ctl("listeners", status=3).stderr)
        self.listend.kill()
        self.assertIn("no rdma-listend serves", self.mapd.ctl("listeners", status=3).stderr)
        self.assertIn("\nrdmamap_listend_up 0\n", self.mapd.ctl("metrics").stdout)

    def test_a_second_daemon_is_refused(self):
        self.start()
        second = run(LISTEND, "--runtime-dir", self.directory, "--tcp-port", 9, status=1)
        self.assertIn("another rdma-listend serves", second.stderr)
        self.assertEqual(len(self.listend.listens(TCP_PORT)), 2)
