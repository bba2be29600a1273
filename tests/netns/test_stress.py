"""The daemon and the library under churn, and beside readers, clocks and programs that are awkward."""

import os
import re
import signal
import sys

from support.harness import CTL, DEADLINE, DEFAULT_DIRECTORY, ctl, ctl_json, run, wait_equal, wait_for
from support.module import rdmamap, use_module
from support.network import NetworkTest, batch, churn, ip, numbered, veth
from support.reference import CANCELLED, CLIENT, EMBEDDER, changes_until, watch
from support.tracing import traced

KNOWN = "1 - -1 -1 10.0.0.1"
# Four threads ask through a handle that they share, and through a new one each time.
ASKER = """
import concurrent.futures, rdmamap, time
def ask(number):
    try:
        return len((shared if number % 2 else rdmamap).show("10.0.0.2"))
    except rdmamap.NoMap:
        return "NoMap"
start, shared, outcomes = time.monotonic(), rdmamap.Map(), set()
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    while time.monotonic() < start + 1.5:
        outcomes.update(pool.map(ask, range(40)))
print(*outcomes, time.monotonic() - start)
"""
# Runs $COMMAND once, after the program has received datagram number $AFTER of its addresses.
INTERRUPTER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <sys/socket.h>
ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    static int seen;
    ssize_t (*real)(int, struct msghdr *, int) = dlsym(RTLD_NEXT, "recvmsg");
    const ssize_t length = real(fd, message, flags);
    const struct nlmsghdr *first = message->msg_iov->iov_base;

    if (length > 0 && !(flags & MSG_PEEK) && first->nlmsg_type == RTM_NEWADDR && ++seen == atoi(getenv("AFTER")) &&
        (unsetenv("LD_PRELOAD") || system(getenv("COMMAND"))))
        abort();
    return length;
}
"""
# It lets the embedder's other thread go, and forks once that is asleep in the loader.
FORKER = r"""
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
__attribute__((constructor)) static void start(void)
{
    glob_t threads;
    int call = 0;

    glob("/proc/self/task/*/syscall", 0, NULL, &threads);
    kill(getpid(), SIGUSR1);
    for (size_t i = 0; call != SYS_futex; i++) {
        FILE *file = fopen(threads.gl_pathv[i % threads.gl_pathc], "r");

        fscanf(file, "%d", &call);
        fclose(file);
    }
    if (fork() == 0)
        _exit(0);
}
"""


class StressTest(NetworkTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24") + veth("e1"))


class Churn(StressTest):
    def test_the_map_stays_and_follows_a_link(self):
        ip(numbered(10000, "e1"))
        daemon = self.start_daemon(directory=DEFAULT_DIRECTORY)
        client = self.spawn(CLIENT)
        with churn("e1"):
            for mtu in range(1400, 1410):
                ip(f"link set e0 mtu {mtu}")
                wait_equal(lambda: daemon.call("List", netdev="e0")["answers"][0]["mtu"], mtu, deadline=5)
                self.assertEqual([client.ask("lookup 10.0.0.1 2"), client.ask("status")], [KNOWN, "daemon"])
            self.assertEqual(ctl("--direct", "show", "10.2.39.249", "-o", "netdev", status=1).stdout, "e1\n")

    def test_deleting_addresses_hides_none_of_those_after_them(self):
        ip(numbered(4000, "e1", net=3) + numbered(3000, "e1"))
        daemon = self.start_daemon()
        watcher = watch(self, daemon, target="10.2.0.0/16")
        # Each change of a link brings a rebuild, however the addresses storm.
        deletions = batch(numbered(4000, "e1", "del", net=3)).splitlines()
        ip("\n".join(f"{line}\nlink set e0 mtu {1400 + i % 7}" if i % 200 == 0 else line
                     for i, line in enumerate(deletions)) + "\naddr add 10.2.200.1/32 dev e1")
        self.assertEqual(changes_until(watcher, "10.2.200.1"), [])
        self.assertGreater(daemon.counter("interrupted_dumps"), 0)

    def test_a_scan_during_deletions_has_every_address_that_stays(self):
        ip(numbered(4000, "e1", net=3) + numbered(3000, "e1"))
        scanner = self.spawn(EMBEDDER)
        self.assertEqual(scanner.ask("steady 10.2.0.0 16"), "3000")
        ip(numbered(4000, "e1", "del", net=3))
        self.assertEqual(scanner.ask("verdict 3"), "0")

    def test_a_dump_that_loses_its_end_is_read_again(self):
        """The kernel does not mark a dump of all families in which the last IPv4 addresses were skipped."""
        run("cc", "-shared", "-fPIC", "-xc", "-o", self.tmp / "interrupter.so", "-", "-ldl", stdin=INTERRUPTER)
        ip(numbered(3000, "e1"))
        # These come first in the kernel's list, and are more than one datagram holds.
        added, deleted = ("".join(f"addr {verb} 10.3.{i // 250}.{i % 250}/32 dev e1 scope link\n" for i in range(500))
                          for verb in ("add", "del"))
        (self.tmp / "deletions").write_text(deleted)
        for after in range(1, 9):
            with self.subTest(after=after):
                ip(added)
                found = ctl("--direct", "show", "10.2.0.0/16", "-o", "address", status=1,
                            env={"LD_PRELOAD": str(self.tmp / "interrupter.so"), "AFTER": str(after),
                                 "COMMAND": f"ip -batch {self.tmp}/deletions"}).stdout.split()
                self.assertNotIn("10.3.", run("ip", "-4", "addr").stdout)
                self.assertEqual(len(set(found)), 3000)

    def test_links_that_come_and_go_hide_no_other(self):
        ip("".join(f"link add m{i} link e1 type macvlan\naddr add 10.2.{i // 250}.{i % 250}/32 dev m{i}\n"
                   for i in range(600)))
        scanner = self.spawn(EMBEDDER)
        self.assertEqual(scanner.ask("steady 10.2.0.0 16"), "600")
        ip("".join(f"link add x{i} group 7 type bridge\naddr add 10.3.0.{i}/32 dev x{i}\n" for i in range(200)))
        daemon = self.start_daemon()
        ip("link del group 7")
        self.assertEqual(scanner.ask("verdict 3"), "0")
        wait_equal(lambda: daemon.call("List")["answers"], ctl_json("--direct")["answers"])


class Behind(StressTest):
    def check_the_pace_of_scans(self):
        """Each scan asks for the host's name once. The second program's scans all fail."""
        for faults, outcome in (((), "1"), (("--inject=sendmsg:error=EIO",), "NoMap")):
            done = run("strace", "-f", "--seccomp-bpf", "-o", self.tmp / "calls", "--trace=uname,sendmsg", *faults,
                       sys.executable, "-c", ASKER)
            *outcomes, seconds = done.stdout.split()
            self.assertEqual(outcomes, [outcome])
            scans = (self.tmp / "calls").read_text().count("uname(")
            self.assertTrue(1 <= scans <= 2 + float(seconds), (scans, seconds))

    def check_watches(self):
        watcher = self.spawn(CTL, "watch", "10.5.0.0/16", "-o", "address")
        with rdmamap.watch("10.5.0.0/16", timeout=DEADLINE) as events:
            self.assertEqual(next(events).answers, ())
            ip("addr add 10.5.0.1/24 dev e1")
            self.assertEqual(next(events).new.address, "10.5.0.1")
        wait_for(lambda: "10.5.0.1" in watcher.line(), "line of rdma-mapctl watch")

    def test_a_daemon_that_cannot_read_says_so_and_default_handles_scan(self):
        use_module(self)
        daemon = self.start_daemon(directory=DEFAULT_DIRECTORY)
        client, named = self.spawn(CLIENT), self.spawn(CLIENT, DEFAULT_DIRECTORY)
        wait_equal(lambda: daemon.counter("behind_seconds"), 0)
        with traced(daemon.pid, "--trace=sendmsg", "--inject=sendmsg:error=EAGAIN"):
            ip("addr add 10.0.0.2/24 dev e0")
            wait_for(lambda: " s behind: the addresses keep changing" in daemon.log(), "complaint")
            self.assertEqual([client.ask("lookup 10.0.0.1 2"), client.ask("status")], [KNOWN, "daemon"])
            wait_equal(lambda: named.ask("lookup 10.0.0.1 2"), "ESTALE")
            self.assertRegex(named.ask("why 10.0.0.1"), r"no-map: .* runs, but its map is \d+ s behind")
            self.assertEqual([client.ask("lookup 10.0.0.2 2"), client.ask("status")], ["1 - -1 -1 10.0.0.2", "scan"])
            self.assertRegex(daemon.ctl(status=3).stderr, r"its map is \d+ s behind; see its log\. .*use --direct")
            self.assertRegex(ctl("status").stdout, r"Behind: +by \d+\.\d s, so clients do not use its map")
            self.assertRegex(ctl("metrics").stdout,
                             r"\nrdmamap_behind_seconds [3-9](.|\n)*\nrdmamap_times_behind_total 1\n")
            self.assertIn("10.0.0.2", ctl().stdout)
            self.check_the_pace_of_scans()
            self.check_watches()
        wait_equal(lambda: named.ask("lookup 10.0.0.2 2"), "1 - -1 -1 10.0.0.2")
        wait_equal(lambda: client.ask("status"), "daemon")
        wait_for(lambda: "the map is current again" in daemon.log(), "notice")
        self.assertEqual((daemon.counter("behind_seconds"), daemon.counter("times_behind")), (0, 1))


def clock_ahead(seconds):
    return ("unshare", "--time", f"--monotonic={seconds}", "--fork", "--kill-child")


class TimeNamespaces(StressTest):
    def test_a_client_whose_clock_differs(self):
        daemon = self.start_daemon()
        clients = [self.spawn(*clock_ahead(seconds), CLIENT, daemon.directory) for seconds in (100000, 4, -3)]
        self.assertEqual([client.ask("lookup 10.0.0.1 2") for client in clients], [KNOWN] * 3)
        daemon.popen.send_signal(signal.SIGSTOP)
        for client in clients:
            wait_equal(lambda: client.ask("lookup 10.0.0.1 2"), "ESTALE")
        self.assertIn("stopped or hangs", clients[0].ask("why 10.0.0.1"))

    def test_a_daemon_whose_clock_differs(self):
        daemon = self.start_daemon(prefix=clock_ahead(100000))
        self.assertEqual(self.spawn(CLIENT, daemon.directory).ask("lookup 10.0.0.1 2"), KNOWN)


class Log(StressTest):
    def start_unread(self):
        os.mkfifo(fifo := self.tmp / "log")
        self.reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, self.reader)
        self.text = b""
        return self.start_daemon("--verbose", prefix=("sh", "-c", 'exec "$@" 2>"$0"', fifo))

    def read_until(self, ending):
        def more():
            try:
                while data := os.read(self.reader, 1 << 20):
                    self.text += data
            except BlockingIOError:
                pass
            return ending in self.text

        wait_for(more, repr(ending))

    def test_a_stalled_reader_stalls_nothing_and_loses_nothing(self):
        daemon = self.start_unread()
        ip(numbered(4000, "e1"))
        wait_for(lambda: daemon.call("List", target="10.2.15.249")["answers"], "answer")
        self.read_until(b"added 10.2.15.249 ")
        self.assertEqual(self.text.count(b"added 10.2."), 4000)

    def test_what_has_no_room_is_counted_and_the_daemon_can_end(self):
        ip(numbered(4000, "e1"))
        daemon = self.start_unread()

        def change_all(mtu):
            ip(f"link set e1 mtu {mtu}")
            wait_equal(lambda: daemon.call("List", target="10.2.0.1")["answers"][0]["mtu"], mtu)

        for mtu in range(1400, 1412):
            change_all(mtu)
        self.read_until(b"because the log was not being read\n")
        dropped = sum(map(int, re.findall(rb"dropped (\d+) lines", self.text)))
        self.assertGreaterEqual(self.text.count(b"changed 10.2.") + dropped, 12 * 4000)
        change_all(1300)
        self.assertEqual(daemon.stop(), 0)


class Embedded(StressTest):
    def test_a_small_stack(self):
        self.assertEqual(self.spawn(EMBEDDER).ask("small 10.0.0.1 16"), " -1")
        self.start_daemon(directory=DEFAULT_DIRECTORY)
        self.assertEqual(self.spawn(EMBEDDER).ask("small 10.0.0.1 16"), " -1")

    def test_a_constructor_that_forks_while_a_scan_waits_for_the_loader(self):
        (self.tmp / "forker.c").write_text(FORKER)
        run("cc", "-shared", "-fPIC", "-o", self.tmp / "forker.so", self.tmp / "forker.c")
        self.assertEqual(self.spawn(EMBEDDER).ask(f"loading 10.0.0.1 {self.tmp / 'forker.so'}"), "1")

    def test_forks_while_the_plug_in_loads(self):
        for _ in range(20):
            self.assertEqual(run(EMBEDDER, stdin="forks 10.0.0.1 5\n").stdout, "5 0 0\n")


class Cancellation(StressTest):
    def test_calls_finish_and_leave_the_handle_usable(self):
        ip("neigh add 10.0.0.2 lladdr 02:00:00:00:00:02 dev e0")
        for number, series in enumerate(("lookups 10.0.0.1", "routers", "watches", "paths 10.0.0.1 10.0.0.2")):
            with self.subTest(series):
                program = self.spawn(CANCELLED)
                self.assertEqual(program.ask(f"run {series}"), "end 0")
                # A new map needs the write lock.
                ip(f"addr add 10.1.0.{number}/32 dev e1")
                wait_equal(lambda: program.ask(f"local 10.1.0.{number}"), "1")

    def test_threads_that_only_ask_for_routes_end_and_leave_the_handle_usable(self):
        program = self.spawn(CANCELLED)
        self.assertEqual(program.ask("routes 10.0.0.2 100"), "100")
        ip("addr add 10.1.0.9/32 dev e1")
        wait_equal(lambda: program.ask("local 10.1.0.9"), "1")

    def test_the_wait_for_a_neighbour_is_cancelled_and_leaves_no_socket(self):
        self.assertEqual(self.spawn(CANCELLED).ask("run paths 10.0.0.1 10.0.0.2"), "rdmamap_eth_path_find 0")
