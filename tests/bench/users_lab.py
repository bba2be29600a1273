"""What rdma-mapctl users costs at 1,000 queue pairs, against iproute2's rdma."""

import shutil
import signal
import statistics

from support.figures import report, seconds
from support.harness import BUILD, CTL, ctl_json, wait_for
from support.network import LabTest, ip, rdma, veth

QUEUE_PAIRS = 1000
ROUNDS = 15


class Users(LabTest):
    def setUp(self) -> None:
        super().setUp()
        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        self.daemon = self.start_daemon()
        self.daemon.wait_active("10.0.0.1")

    def race(self, name: str, program: str, kind: str) -> None:
        users = (CTL, "--runtime-dir", self.daemon.directory, "users")
        direct_users = (CTL, "--direct", "users")
        for command in (users, direct_users):
            rows = [row for row in ctl_json(*command[1:])["users"] if (row["command"], row["kind"]) == (program, kind)]
            self.assertGreaterEqual(sum(row["count"] for row in rows), QUEUE_PAIRS)
        show = (shutil.which("rdma"), "resource", "show")
        commands = (users, direct_users, (*show, "qp"), (*show, "cm_id"))
        ours, direct, qps, ids = (
            statistics.median(times) * 1000
            for times in zip(*([seconds(*command) for command in commands] for _ in range(ROUNDS))))
        report(f"users / rdma resource show qp, {name}", ours / qps, "at most 2",
               f"{ours:.0f} ms against {qps:.0f} ms; show cm_id: {ids:.0f} ms; users --direct: {direct:.0f} ms")

    def test_queue_pairs(self):
        self.assertEqual(self.spawn(BUILD / "tests/bench/queue_pairs", QUEUE_PAIRS).line(200), "ready")
        self.race("1,000 queue pairs", "queue_pairs", "qp")

    def test_connections(self):
        command = ("ib_write_bw", "-R", "-q", QUEUE_PAIRS // 2, "-s", 8, "-t", 1, "--run_infinitely")
        server = self.spawn(*command)
        wait_for(lambda: "LISTEN" in rdma("resource show cm_id"), "listen")
        client = self.spawn(*command, "10.0.0.1")
        wait_for(lambda: rdma("resource show qp").count("type RC state RTS") >= QUEUE_PAIRS, "connections", 300)
        for process in (server, client):
            process.popen.send_signal(signal.SIGSTOP)
        self.race("1,000 queue pairs, each with an rdma_cm id", "ib_write_bw", "connection")
