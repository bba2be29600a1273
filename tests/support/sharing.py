"""For the tests of rdma-mapctl share: a host with two rails, and servers that a test drives call by call."""

import functools
import os
import re
from pathlib import Path
from typing import Any, Callable

from support.harness import BUILD, Process, run, wait_for
from support.listening import PORT, ListeningTest, fields
from support.network import LabTest, ip, rdma, veth

# "address" or "thread", after make share-sanitized.
SANITIZER = os.environ.get("RDMAMAP_TEST_SANITIZER", "")
SANITIZER_OPTIONS = {
    # The leak check cannot run under strace, and ASan's signal stack is a false alarm in a cancelled thread.
    "ASAN_OPTIONS": "detect_leaks=0:use_sigaltstack=0:verify_asan_link_order=0",
    # In a handler that forks, TSan reports the thread that it starts for itself.
    "TSAN_OPTIONS": "report_signal_unsafe=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}
SHARE_BUILD = BUILD / f"share-{SANITIZER}" if SANITIZER else BUILD
SCRIPT = SHARE_BUILD / "tests/tools/cm_script"
OTHER_PORT, OWN_PORT = 4422, 4430  # the second is not shared
CONFIG = f"[a]\nport = {PORT}\nwait = 8\n[b]\nport = {OTHER_PORT}\nwait = 1\nbacklog = 2\n"


def failure(code: int) -> str:
    return f"errno={code}"


def wait_asleep(thread: Any) -> None:
    """In a wait that has no time limit, or a long one: it is not switched in any more."""
    def switches() -> list[str]:
        lines = Path(f"/proc/{thread}/status").read_text().splitlines()
        return [line for line in lines if line.startswith(("State", "voluntary"))]

    seen: list[list[str]] = []
    wait_for(lambda: seen.append(switches()) or (seen[-4:] == seen[-1:] * 4 and "sleeping" in seen[-1][0]),
             "sleep")


@functools.cache
def sanitizers_prefix() -> tuple[str, ...]:
    """
    Other people's servers are not linked with the sanitizer's runtime, which must come before libc. It comes after
    our library, since it cannot see a lock that is taken inside its own stand-in for poll().
    """
    if not SANITIZER:
        return ()
    needed = run("readelf", "--dynamic", library := SHARE_BUILD / "librdmamap-preload.so").stdout
    return "env", f"LD_PRELOAD={library}:" + re.findall(r"lib[at]san\.so\.\d+", needed)[0]


class ShareLab(ListeningTest, LabTest):
    driver = "rxe"
    priority: tuple[str, ...] = ()

    def setUp(self) -> None:
        super().setUp()
        (reports := self.tmp / "sanitizer").mkdir()
        reports.chmod(0o777)
        for name, options in SANITIZER_OPTIONS.items():
            self.env[name] = f"log_path={reports}/report:{options}"
        self.addCleanup(self.assert_no_reports, reports)

    def assert_no_reports(self, directory: Path) -> None:
        if reports := [path.read_text()[:3000] for path in directory.iterdir()]:
            self.fail("\n".join(reports))

    def start(self, config: str = CONFIG) -> None:
        ip(veth("e0", "10.0.0.1/24") + veth("e1", "10.0.1.1/24") + "addr add fd00::1/64 dev e0 nodad\n"
           + "link add e1.7 link e1 up type vlan id 7\naddr add 10.0.7.1/24 dev e1.7")
        rdma(f"link add r0 type {self.driver} netdev e0 ; link add r1 type {self.driver} netdev e1")
        self.mapd = self.start_daemon()
        self.mapd.wait_active("10.0.0.1", "10.0.1.1", "10.0.7.1", "fd00::1")
        self.listend = self.start_listend(config=config)

    def restart_listend(self, config: str = CONFIG) -> None:
        self.listend.kill()
        self.listend = self.start_listend(config=config)

    def share(self, *command: Any, options: tuple[Any, ...] = (), prefix: tuple[Any, ...] = ()) -> Process:
        return self.spawn(*self.priority, *prefix, *sanitizers_prefix(), SHARE_BUILD / "rdma-mapctl", "share",
                          *options, "--", *command, env=self.env)

    def rping_server(self, *options: Any, address: str = "0.0.0.0") -> Process:
        return self.share("rping", "-s", "-P", "-a", address, "-p", PORT, options=options)

    def rping(self, address: str, port: int = PORT) -> bool:
        done = run("rping", "-c", "-a", address, "-p", port, "-C", 2, "-V", "-v", status=None, timeout=30)
        return done.returncode == 0 and done.stdout.count("ping data") == 2

    def handed_over(self, port: int = PORT) -> dict[int, int]:
        return {worker["pid"]: worker["handed_over"] for worker in self.listend.port(port)["workers"]}

    def calls(self, server: Process, *lines: str) -> list[str]:
        replies = [server.ask(line) for line in lines]
        self.assertNotIn("errno", " ".join(replies), (lines, server.log()))
        return replies

    def listening(self, *options: Any, address: str = "0.0.0.0", port: int = PORT) -> Process:
        server = self.share(SCRIPT, options=options)
        self.calls(server, "channel 0", "id 0 0", f"bind 0 {address} {port}", "listen 0")
        return server

    def dial(self, address: str = "10.0.0.1", port: int = PORT, more: str = "") -> Process:
        client = self.client()
        client.popen.stdin.write(f"connect {address} {port} {more}\n".encode())
        return client

    def in_thread(self, server: Process, line: str) -> int:
        wait_asleep(thread := int(server.ask(f"thread {line}")))
        return thread

    def assert_serves(self, server: Process, client: Process, channel: int = 0) -> dict[str, str]:
        request = server.ask(f"get {channel}")
        self.assertRegex(request, "^CONNECT_REQUEST")
        self.assertEqual((server.ask(f"get {channel}"), client.line().split()[0]), ("ESTABLISHED",) * 2)
        return fields(request)

    def assert_as_without(self, scenario: Callable[[Process, int], list[str]]) -> list[str]:
        """Runs it alone on a port of its own, and then under share on a shared one."""
        alone = scenario(self.spawn(*self.priority, SCRIPT, env=self.env), OWN_PORT)
        before = self.listend.port()["handed_over"]
        shared = scenario(server := self.share(SCRIPT), PORT)
        self.assertEqual(shared, [line.replace(f"port={OWN_PORT}", f"port={PORT}") for line in alone])
        self.listend.wait_count("handed_over", before + sum("CONNECT_REQUEST" in line for line in shared))
        self.assertEqual(server.log(), "")
        return shared
