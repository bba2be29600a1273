"""librdmamap-ulp on a live device, in a thread that has a request to cancel pending."""

from support.listening import PORT, ListeningTest, wait_log
from support.network import LabTest, ip, rdma, veth
from support.reference import CANCELLED


class Cancellation(ListeningTest, LabTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        self.start_daemon().wait_active("10.0.0.1")
        self.program = self.spawn(CANCELLED, env=self.env)

    def test_a_device_and_its_address_vector(self):
        self.assertEqual(self.program.ask("run devices 10.0.0.1"), "end 0")

    def test_a_listener(self):
        self.program.popen.stdin.write(f"run listens {PORT}\n".encode())
        wait_log(self.program, "listening")
        self.assertRegex(self.client().ask(f"connect 10.0.0.1 {PORT}"), "^REJECTED")
        self.assertEqual(self.program.line(), "end 0")

    def test_a_worker_and_its_connections(self):
        listend, client = self.start_listend("--port", PORT), self.client()
        self.program.popen.stdin.write(f"run works {PORT}\n".encode())
        listend.wait_workers(1)
        self.assertRegex(client.ask(f"connect 10.0.0.1 {PORT}"), "^REJECTED")
        self.assertRegex(client.ask(f"connect 10.0.0.1 {PORT}"), "^ESTABLISHED")
        self.assertEqual(self.program.line(), "end 0")
