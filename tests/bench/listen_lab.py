"""Connections a second through a shared port, against a plain rdma_listen server."""

import random
from statistics import median

from support.figures import report
from support.harness import BUILD, CTL, run
from support.listening import PORT, ListeningTest, fields
from support.network import LabTest, ip, rdma, veth

PLAIN_PORT, OWN_PORT, SHARE_PORT = 4430, 4431, 4432
NAMES = {PORT: "shared port", SHARE_PORT: "under share", OWN_PORT: "listener"}
ROUNDS, CONNECTIONS = 80, 16
TARGETS = {PORT: 0.9, SHARE_PORT: 0.8, OWN_PORT: 0.8}


class SharedPort(ListeningTest, LabTest):
    def measure(self, driver):
        ip(veth("e0", "10.0.0.1/24"))
        rdma(f"link add r0 type {driver} netdev e0")
        self.start_daemon().wait_active("10.0.0.1")
        listend = self.start_listend("--port", PORT, "--port", SHARE_PORT)
        self.server("plain", port=PLAIN_PORT)
        self.server("plain", port=SHARE_PORT, prefix=(CTL, "share", "--"))
        self.server("listener", "quiet", port=OWN_PORT)
        self.server("worker", "quiet")
        listend.wait_workers(1)
        client = self.client()

        def rate(port):
            result = fields(client.ask(f"repeat 10.0.0.1 {port} {CONNECTIONS}"))
            self.assertEqual(int(result["served"]), CONNECTIONS)
            return CONNECTIONS * 1e6 / int(result["microseconds"])

        # The servers take short turns in changing order, so that a busy moment, or the end of the
        # last turn's connections, costs each the same. Round 0 warms up.
        order = random.Random(1)
        rounds = [{port: rate(port) for port in order.sample((PLAIN_PORT, *NAMES), 4)}
                  for _ in range(ROUNDS + 1)][1:]
        ratios = {port: median(each[port] / each[PLAIN_PORT] for each in rounds)
                  for port in NAMES}
        for port, name in NAMES.items():
            report(f"{name} / plain rdma_listen, connections a second, {driver}", ratios[port],
                   target=f"at least {TARGETS[port]}",
                   detail=f"{median(each[port] for each in rounds):.0f} against "
                          f"{median(each[PLAIN_PORT] for each in rounds):.0f}")

    def test_rxe(self):
        self.measure("rxe")

    def test_siw(self):
        self.measure("siw")

    def test_write(self):
        def system_calls(*prefix):
            """Counts the calls between the two marks that cm_script sets around its writes."""
            run("strace", "-o", trace := self.tmp / "trace", *prefix, BUILD / "tests/tools/cm_script", env=self.env,
                stdin=f"channel 0\nid 0 0\nbind 0 0.0.0.0 {PORT if prefix else PLAIN_PORT}\nlisten 0\nwrites 1000\n")
            return len(trace.read_text().split("getppid()")[-2].splitlines()[1:])

        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        self.start_daemon().wait_active("10.0.0.1")
        self.start_listend("--port", PORT)
        shared, alone = system_calls(CTL, "share", "--"), system_calls()
        self.assertGreaterEqual(min(shared, alone), 1000, "the trace lacks some of the writes")
        report("under share / alone, system calls for writes to another descriptor", shared / alone,
               target="1", detail=f"{shared} against {alone}")
