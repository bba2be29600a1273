"""What a change costs the daemon among many devices, and how soon it shows during churn."""

import time
from statistics import median

from support.figures import processor_seconds, report, report_latency
from support.harness import BUILD, run, wait_equal
from support.network import LabTest, add_rails, churn, ip, numbered, rdma, veth
from support.reference import CLIENT
from support.tracing import traced

LATENCY = BUILD / "tests/bench/latency"
EVENTS = 20
UNRELATED = ("link set other mtu 1400 ; addr add 10.5.0.1/24 dev other",
             "link set other mtu 1500 ; addr del 10.5.0.1/24 dev other")


class Scan(LabTest):
    def trace_changes(self, daemon, commands, address, changes=EVENTS, seconds=0):
        """Checks each change through the library, so that the checks add no system calls to the trace."""
        client = self.spawn(CLIENT, daemon.directory)
        time.sleep(2)  # the new links' own events
        with traced(daemon.pid) as trace:
            start = time.monotonic()
            for turn in range(changes):
                ip(commands[turn % 2])
                wait_equal(lambda: client.ask(f"local {address}")[0], "10"[turn % 2])
                time.sleep(max(start + (turn + 1) * seconds / changes - time.monotonic(), 0))
        return trace

    def test_what_is_read(self):
        ip(veth("other"))
        daemon = self.start_daemon()
        traces = []
        for numbers in (range(4), range(4, 64)):
            add_rails(numbers)
            daemon.wait_active(f"10.0.{numbers[-1]}.1")
            traces.append(self.trace_changes(daemon, UNRELATED, "10.5.0.1", changes=4, seconds=8))
        few, many = traces
        self.assertGreaterEqual(min(few.calls(), many.calls()), 4)
        self.assertEqual(few.devices_read() | many.devices_read(), set())
        report("system calls over 8 s with four unrelated changes, 64 devices / 4", many.calls() / few.calls(),
               "at most 1.2", f"{many.calls()} against {few.calls()}")
        report("devices read for them", len(many.devices_read() | few.devices_read()), "0")
        trace = self.trace_changes(daemon, ("addr add 10.6.0.1/24 dev e7", "addr del 10.6.0.1/24 dev e7"), "10.6.0.1")
        self.assertEqual(trace.devices_read(), {"r7"})
        report("devices read for an address on one of 64", len(trace.devices_read()), "1",
               " ".join(trace.devices_read()))

    def test_a_change_on_a_rail(self):
        def cost_of_a_change():
            before = processor_seconds(daemon.pid)
            run(LATENCY, daemon.directory, EVENTS, 0, "10.0.0.1",
                "link set e0 mtu 9000", "rdma_mtu=4096", "link set e0 mtu 1500", "rdma_mtu=1024")
            return (processor_seconds(daemon.pid) - before) / EVENTS

        ip(veth("full"))
        add_rails(range(1))
        addresses, costs = numbered(10000, "full").splitlines(keepends=True), []
        for added in (addresses[:1000], addresses[1000:]):
            run("ip", "-batch", "-", stdin="".join(added), timeout=600)
            daemon = self.start_daemon()
            daemon.wait_active("10.0.0.1")
            costs.append(median(cost_of_a_change() for _ in range(11)))
            daemon.kill()
        few, many = costs
        report("processor time for a change on a rail, 10,000 unrelated addresses / 1,000", many / few, "at most 2",
               f"{many * 1e3:.1f} ms against {few * 1e3:.1f} ms")

    def test_changes_during_churn(self):
        ip(veth("m0") + veth("m1") + veth("full") + veth("other") + """link add b0 type bond mode active-backup
           link set m0 down ; link set m0 master b0 ; link set m1 down ; link set m1 master b0
           link set b0 up ; addr add 10.1.0.1/24 dev b0""")
        run("ip", "-batch", "-", stdin=numbered(10000, "full"), timeout=600)
        add_rails(range(1))
        rdma("link add r1 type rxe netdev m0 ; link add r2 type rxe netdev m1")
        daemon = self.start_daemon()
        daemon.wait_active("10.0.0.1", "10.1.0.1")
        with churn("other"):
            for name, *arguments in (
                    ("a failover", "10.1.0.1", "link set b0 type bond active_slave m1", "m1",
                     "link set b0 type bond active_slave m0", "m0"),
                    ("a port's MTU", "10.0.0.1", "link set e0 mtu 9000", "rdma_mtu=4096",
                     "link set e0 mtu 1500", "rdma_mtu=1024"),
                    ("a port's state", "10.0.0.1", "link set e0 down", "port_state=down",
                     "link set e0 up", "port_state=active")):
                printed = run(LATENCY, daemon.directory, 12, 700, *arguments, timeout=600).stdout
                report_latency(f"{name} during churn, p99 / one fresh scan", printed, "at most 5")
            self.time_device(daemon, printed)

    def time_device(self, daemon, printed):
        """Times from the start of the rdma command, and compares that with the scans in @printed."""
        client = self.spawn(CLIENT, daemon.directory)
        lines = []
        changes = [("link del r0", "0"), ("link add r0 type rxe netdev e0", "1")] * 6
        for line, (command, count) in zip(printed.splitlines(), changes):
            time.sleep(1.4)
            start = time.monotonic_ns()
            rdma(command)
            wait_equal(lambda: client.ask("lookup 10.0.0.1").split()[0], count)
            lines.append(f"{time.monotonic_ns() - start} {line.split()[1]}")
        report_latency("a device that leaves or arrives during churn, p99 / one fresh scan", "\n".join(lines),
                       "at most 5")
