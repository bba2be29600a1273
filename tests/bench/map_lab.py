"""The map against rdma_cm and the rdma tool, on soft-RoCE."""

import statistics
import time

from support.figures import process_figure, report, report_latency, report_race
from support.harness import BUILD, CTL, DEFAULT_DIRECTORY, run
from support.network import LabTest, ip, rdma, veth

TOOLS = BUILD / "tests/bench"


class Map(LabTest):
    def test_questions(self):
        ip(veth("e0", "10.0.0.1/24") + veth("e1", "10.0.1.1/24") + "neigh add 10.0.0.9 lladdr 02:00:00:00:00:09 dev e0")
        rdma("link add r0 type rxe netdev e0 ; link add r1 type rxe netdev e1")
        self.show_gids("without the daemon")
        daemon = self.start_daemon(directory=DEFAULT_DIRECTORY)
        daemon.wait_active("10.0.0.1")
        self.show_gids("with the daemon")
        report_race("create, bind and destroy / library lookup",
                    run(TOOLS / "against_cm", daemon.directory, "lookup", "10.0.0.1").stdout,
                    "at least 100", faster=True)
        report_race("create, resolve and destroy / route",
                    run(TOOLS / "against_cm", daemon.directory, "route", "10.0.0.9").stdout, "at least 4", faster=True)
        before = process_figure(daemon.pid, "voluntary_ctxt_switches")
        time.sleep(20)
        report("idle wake-ups a second, with two devices",
               (process_figure(daemon.pid, "voluntary_ctxt_switches") - before) / 20, "at most 1")
        report("idle resident MiB, with two devices", process_figure(daemon.pid, "VmRSS") / 1024, "at most 8")

    def show_gids(self, how):
        def timed(*command):
            start = time.monotonic()
            self.assertIn("r1", run(*command).stdout)
            return time.monotonic() - start

        ours, theirs = map(statistics.median, zip(*(
            (timed(CTL, "compat", "show_gids"), timed("rdma", "link")) for _ in range(21))))
        report(f"compat show_gids / rdma link, {how}", ours / theirs, "at most 2",
               f"{ours * 1e3:.0f} ms against {theirs * 1e3:.0f} ms")

    def test_a_failover_until_a_lookup_shows_it(self):
        ip(veth("m0") + veth("m1") + veth("e0") + """link add b0 type bond mode active-backup
           link set m0 down ; link set m0 master b0 ; link set m1 down ; link set m1 master b0
           link set b0 up ; addr add 10.0.0.1/24 dev b0
           """ + "".join(f"addr add 10.2.0.{i}/32 dev e0\n" for i in range(99)))
        rdma("link add r0 type rxe netdev m0 ; link add r1 type rxe netdev m1 ; link add r2 type rxe netdev e0")
        daemon = self.start_daemon()
        daemon.wait_active("10.0.0.1")
        printed = run(TOOLS / "latency", daemon.directory, 200, 150, "10.0.0.1",
                      "link set b0 type bond active_slave m1",
                      "m1", "link set b0 type bond active_slave m0", "m0", timeout=900).stdout
        report_latency("a failover, p99 / one fresh scan", printed, "at most 3")
