"""The daemon under changes, readers and watchers, on a kernel without RDMA."""

import resource
import time
from statistics import median

from support.figures import process_figure, processor_seconds, report, report_latency
from support.harness import BUILD, Varlink, run, wait_equal, wait_for
from support.network import NetworkTest, ip, numbered, veth
from support.reference import CLIENT

LATENCY = BUILD / "tests/bench/latency"
TOGGLE = ("10.1.200.7", "addr add 10.1.200.7/32 dev e0 label e0:7", "listed",
          "addr del 10.1.200.7/32 dev e0", "absent")


def resident(daemon):
    return process_figure(daemon.pid, "VmRSS") / 1024


class Daemon(NetworkTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24"))

    def test_a_change_until_a_lookup_shows_it(self):
        ip(numbered(99, "e0"))
        printed = run(LATENCY, self.start_daemon().directory, 2000, 2, *TOGGLE).stdout
        report_latency("an added address, p99 / one fresh scan", printed, "at most 3", step=2)

    def test_idle(self):
        ip(numbered(99, "e0"))
        daemon = self.start_daemon()
        time.sleep(3)  # the new link's own events
        before = process_figure(daemon.pid, "voluntary_ctxt_switches")
        time.sleep(20)
        report("idle wake-ups a second", (process_figure(daemon.pid, "voluntary_ctxt_switches") - before) / 20,
               "at most 1")
        report("idle resident MiB", resident(daemon), "at most 8")
        self.assertEqual(len(daemon.call("List", target="10.0.0.0/8")["answers"]), 100)

    def test_memory_over_many_changes(self):
        ip(numbered(99, "e0"))
        daemon = self.start_daemon()
        run(LATENCY, daemon.directory, 1000, 0, *TOGGLE)
        before = resident(daemon)
        run(LATENCY, daemon.directory, 100000, 0, *TOGGLE, timeout=1200)
        self.assertGreater(daemon.call("Status")["generation"], 100000)
        report("growth over 100,000 changes, each its own map, in KiB", (resident(daemon) - before) * 1024, "flat")

    def storm(self, share):
        """Returns the daemon's processor time, the batch's duration, the map's delay after it, and resident MiB."""
        daemon = self.start_daemon(directory=self.tmp / str(share))
        client = self.spawn(CLIENT, daemon.directory)
        links, count = 200 * share, 1000 * share
        last = f"10.2.{(count - 1) // 250}.{(count - 1) % 250}"
        before, began = processor_seconds(daemon.pid), time.monotonic()
        ip("".join(f"link add m{i} link e0 group 7 up type macvlan\n" for i in range(links))
           + "".join(f"{line}{i % links}\n" for i, line in enumerate(numbered(count, "m").splitlines())))
        ended = time.monotonic()
        wait_equal(lambda: client.ask(f"local {last}"), "1 ")
        polls = []

        def answers():
            late = time.monotonic() - ended
            daemon.call("Status")  # The daemon replies only after it has freed the old map.
            polls.append((late, processor_seconds(daemon.pid) - before, resident(daemon)))
            return len(daemon.call("List", target="10.2.0.0/16")["answers"])

        # A scan during the batch can see the last address before it sees some earlier ones.
        wait_equal(answers, count)
        late, spent, size = polls[-1]
        daemon.kill()
        ip("link del group 7")
        return spent, ended - began, late, size

    def test_a_large_batch(self):
        small, large = (list(zip(*(self.storm(share) for _ in range(5)))) for share in (1, 10))
        report("seconds until right after 10,000 addresses and 2,000 macvlans", max(large[2]),
               "at most 1", "the worst of 5")
        report("processor time for ten times the work", median(large[0]) / median(small[0]), "at most 15",
               f"{median(large[0]):.2f} s against {median(small[0]):.3f} s; the batch itself takes "
               f"{median(large[1]):.2f} s against {median(small[1]):.3f} s")
        report("resident MiB after that batch", max(large[3]), "at most 32")

    def test_many_readers(self):
        daemon = self.start_daemon()

        def cost_of_a_change():
            before = processor_seconds(daemon.pid)
            run(LATENCY, daemon.directory, 1000, 0, *TOGGLE, timeout=600)
            return (processor_seconds(daemon.pid) - before) * 1e3

        costs = {2: [], 64: []}
        for count in (2, 64) * 7:
            readers = self.spawn(BUILD / "tests/tools/readers", daemon.directory, count, 1)
            wait_for(lambda: int(readers.ask("").split()[3]) >= count, "readers")
            costs[count].append(cost_of_a_change())
            lookups, no_map, wrong, maps = map(int, readers.ask("").split())
            readers.popen.stdin.close()
            self.assertEqual((wrong, no_map, readers.wait()), (0, 0, 0))
        few, many = map(median, costs.values())
        report("wrong or torn answers among 64 readers", wrong, "0", f"{lookups} lookups, {maps} maps seen")
        report("daemon's processor time for a change, 64 readers / 2", many / few, "about 1",
               f"{many:.0f} us against {few:.0f} us")

    def test_many_watchers(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        daemon = self.start_daemon()
        watchers = [self.enterContext(Varlink(daemon.directory)) for _ in range(1000)]
        for watcher in watchers:
            watcher.send("Watch", more=True, target="10.1.0.0/16")
            watcher.receive()
        start = time.monotonic()
        ip(TOGGLE[1])
        told = sum(watcher.receive()["parameters"]["changes"][0]["new"]["address"] == TOGGLE[0] for watcher in watchers)
        self.assertEqual(told, len(watchers))
        report("watchers told of a change", told, "1000",
               f"the last had read it after {(time.monotonic() - start) * 1e3:.0f} ms")
