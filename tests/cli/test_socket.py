"""The Varlink socket: its methods, bad requests, and clients that misbehave."""

import contextlib
import json
import re
import resource
import socket
import sys

from support.harness import HOSTS, ROOT, TestCase, Varlink, ctl_json, run, wait_for

HOST = HOSTS / "gpu-node-a.json"
STATUS = b'{"method": "io.rdmamap.Status"}\0'

BAD_REQUESTS = [
    (b"", "BadRequest", "JSON"), (b"nonsense", "BadRequest", "JSON"), (b"[1]", "BadRequest", "object"),
    (b'{"method": "\xff"}', "MethodNotFound", "xff"), (b'{"a":' * 17 + b"1" + b"}" * 17, "BadRequest", "deep"),
    (b'{"method": 1}', "BadRequest", "method"),
    (b'{"method": "io.rdmamap.List", "parameters": []}', "BadRequest", "parameters"),
    (b'{"method": "io.rdmamap.Delete"}', "MethodNotFound", "Delete"),
    (b'{"method": "com.example.List"}', "InterfaceNotFound", "com.example"),
    (b'{"method": "io.rdmamap.Watch"}', "ExpectedMore", "more"),
    (b'{"method": "io.rdmamap.Lookup"}', "InvalidParameter", "target"),
    (b'{"method": "io.rdmamap.Route"}', "InvalidParameter", "peer"),
    (b'{"method": "io.rdmamap.List", "parameters": {"nedev": 1}}', "InvalidParameter", "no such"),
    (b'{"method": "io.rdmamap.List", "parameters": {"target": 7}}', "InvalidParameter", "string"),
    (b'{"method": "io.rdmamap.List", "parameters": {"netdev": "rail0\\u0000"}}', "InvalidParameter", "NUL"),
    (b'{"method": "io.rdmamap.List", "parameters": {"target": "10.0.0.0/40"}}', "InvalidParameter", "40"),
]


class Socket(TestCase):
    def setUp(self):
        super().setUp()
        self.daemon = self.start_daemon("--replay", HOST)

    def connect(self):
        return self.enterContext(Varlink(self.daemon.directory))

    def test_it_answers_as_the_command_line_does(self):
        for target in ("10.8.3.1", "rail2", "10.9.9.9", "eno1"):
            self.assertEqual(self.daemon.call("Lookup", target=target, all=True),
                             ctl_json("--replay", HOST, "lookup", target, "--all", status=None))
        self.assertEqual(self.daemon.call("List")["answers"], ctl_json("--replay", HOST)["answers"])
        self.assertTrue(self.daemon.call("Status")["replay"])

    def test_the_description_names_every_field(self):
        self.assertIn("io.rdmamap", self.daemon.call("org.varlink.service.GetInfo")["interfaces"])
        described = self.daemon.call("org.varlink.service.GetInterfaceDescription", interface="io.rdmamap")
        names = set(re.findall(r"(\w+): ", described["description"]))
        status = self.daemon.call("Status")
        self.assertEqual({*self.daemon.answers("rail0")[0], *status, *status["daemon"]} - names, set())

    def test_the_client_in_the_manual(self):
        program = re.search(r"(?s)```python\n(import json.*?)```", (ROOT / "docs/programming.md").read_text())[1]
        done = run(sys.executable, "-c", program, "10.8.2.1", env={"RDMAMAP_RUNTIME_DIR": str(self.daemon.directory)})
        self.assertEqual(done.stdout, "mlx5_6 1 3\n")

    def test_bad_requests_leave_the_connection_usable(self):
        client = self.connect()
        for request, error, cause in BAD_REQUESTS:
            client.socket.sendall(request + b"\0")
            reply = client.receive()
            self.assertEqual(reply.get("error", "").rpartition(".")[2], error, request)
            self.assertIn(cause, json.dumps(reply["parameters"]))
        self.assertTrue(client.call("Status"))

    def test_requests_a_byte_at_a_time_and_many_at_once(self):
        slow, eager = self.connect(), self.connect()
        for byte in STATUS:
            slow.socket.sendall(bytes([byte]))
            self.assertTrue(eager.call("Status"))
        self.assertIn("generation", slow.receive()["parameters"])
        eager.socket.sendall(b'{"method": "io.rdmamap.List", "oneway": true}\0' + STATUS * 200)
        eager.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(["daemon" in reply["parameters"] for reply in iter(eager.receive, None)], [True] * 200)

    def test_a_request_that_is_too_long(self):
        client = self.connect()
        client.socket.sendall(b" " * 60000 + STATUS)
        self.assertNotIn("error", client.receive())
        client.socket.sendall(b" " * 70000)
        self.assertIn("64 KiB", client.receive()["parameters"]["message"])

    def test_a_client_that_never_reads_is_no_longer_read(self):
        deaf = self.connect()
        deaf.socket.settimeout(1)
        with self.assertRaises(TimeoutError):
            deaf.socket.sendall(b'{"method": "io.rdmamap.List"}\0' * 1000000)
        self.assertTrue(self.daemon.answers("rail0"))
        with open(f"/proc/{self.daemon.pid}/status") as status:
            self.assertLess(int(re.search(r"VmHWM:\s+(\d+)", status.read())[1]), 32 << 10)

    def test_thousands_of_connections(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(Varlink(self.daemon.directory)) for _ in range(2100)]
            refusal = clients[-1].receive()
            self.assertEqual(refusal["error"], "io.rdmamap.LimitExceeded")
            self.assertIn("connections", refusal["parameters"]["message"])
            self.assertTrue(clients[0].call("Status"))
            self.assertEqual(self.daemon.ctl("lookup", "rail0", "-o", "device").stdout, "mlx5_0\n")

        def served():
            with Varlink(self.daemon.directory) as client, contextlib.suppress(OSError):
                client.socket.sendall(STATUS)
                return "error" not in client.receive()

        wait_for(served, "room")
