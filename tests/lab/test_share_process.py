"""rdma-mapctl share leaves a server's signals, threads, children and descriptors as they would be without it."""

import errno
import signal
from pathlib import Path

from support.harness import Process, wait_for
from support.listening import PORT, descriptors
from support.processors import races
from support.sharing import OTHER_PORT, SCRIPT, ShareLab, failure, wait_asleep

WHOLE = "damaged:"  # and no number after it


class InTheServersProcess(ShareLab):
    def test_a_waiting_thread_is_cancelled_and_leaves_no_descriptor(self):
        def scenario(server: Process, port: int) -> list[str]:
            self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {port}", "listen 0",
                       f"handle {signal.SIGUSR1:d} restart", f"handle {signal.SIGUSR2:d} interrupt")
            before = descriptors(server)
            self.in_thread(server, "get 0")
            return [server.ask("cancel"), str(descriptors(server) - before)]

        self.start()
        self.assertEqual(self.assert_as_without(scenario), ["ok", "0"])

    def test_descriptors_that_are_closed_replaced_or_used_up(self):
        self.start()
        closed = self.listening(address="10.0.0.1")
        self.calls(closed, "id 1 sync", "reuse 1", "shut 2")
        unread = self.share("sh", "-c", 'exec 3>&1 4<&0; "$0" 2>&1 >&3 <&4 | true', SCRIPT)
        self.calls(unread, "channel 0", "id 0 0", f"bind 0 10.0.1.1 {PORT}", "listen 0")
        for server in (closed, unread):
            server.ask("thread get 0 reject")
        self.restart_listend()
        for server, address in ((closed, "10.0.0.1"), (unread, "10.0.1.1")):
            self.assertEqual(self.dial(address).line(), "REJECTED data=busy")
            self.assertRegex(server.line(), "^CONNECT_REQUEST")
        self.assertNotIn("protocol", self.listend.log())
        # The thread has written to the closed descriptor 2. TSan must know that it ended before 2 is used again.
        self.calls(closed, "join", "exhaust")
        for _ in range(2):
            client = self.dial()
            self.assertEqual((closed.ask("wait 0 poll 20000"), closed.ask("get 0 reject")[:7], client.line()),
                             ("ready=1", "CONNECT", "REJECTED data=busy"))

    def test_children_neither_end_nor_keep_the_parents_listen(self):
        self.start()
        server = self.share(SCRIPT)
        self.calls(server, "channel 1", "close 1")
        before = server.ask("fds")
        self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {PORT}", "listen 0", "destroy 0", "close 0")
        self.assertEqual(server.ask("fds"), before)
        self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {PORT}", "listen 0", "fork", "spawn")
        self.assert_serves(server, self.dial())
        server.kill()
        self.listend.wait_workers(0)

    def test_a_write_elsewhere_costs_no_other_system_call_and_nothing_is_scanned(self):
        self.start()
        server = self.share(SCRIPT, prefix=("strace", "-o", trace := self.tmp / "trace"))
        self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {PORT}", "listen 0", "writes 5")
        server.popen.stdin.close()
        self.assertEqual(server.wait(), 0)
        between = trace.read_text().split("getppid()")[-2].splitlines()[1:]
        self.assertEqual([line.split("(")[0] for line in between], ["write"] * 5)
        self.assertNotRegex(trace.read_text(), r"(?m)^(socket\(.*NETLINK_ROUTE|clone3?\()")

    def test_a_signal_handler_may_fork_at_any_moment(self):
        self.start()
        # The library makes that call for each request, while it holds its lock.
        server = self.share(SCRIPT, prefix=("strace", "-D", "-o", "/dev/null", "-e", "trace=recvmsg",
                                            "-e", "inject=recvmsg:signal=SIGURG"))
        self.calls(server, f"handle {signal.SIGURG:d} fork", "channel 0", "id 0 0", f"bind 0 0.0.0.0 {PORT}",
                   "listen 0")
        before, clients = int(server.ask("forks")), []
        for _ in range(3):
            clients.append(self.dial())
            self.assertEqual(server.ask("wait 0 epoll 20000"), "ready=1")
            self.assert_serves(server, clients[-1])
        self.assertGreaterEqual(int(server.ask("forks")), before + 3)

    def test_fork_handlers_of_the_servers_own_may_wait_for_a_thread_that_makes_a_call(self):
        self.start()
        server = self.share(SCRIPT)
        self.calls(server, "lock guard", "channel 0", "lock take")
        self.in_thread(server, "fork")
        self.calls(server, "id 0 0", "lock release")
        self.assertEqual(server.line(), "ok")

    def test_a_number_that_is_replaced_and_put_back_leaves_one_worker(self):
        self.start()
        server = self.listening()
        self.calls(server, "clear restore 4")
        self.in_thread(server, "get 0 reject")
        self.listend.wait_workers(1)
        self.assertEqual(self.dial().line(), "REJECTED data=busy")

    def test_numbers_that_are_closed_and_used_again_are_the_programs_alone(self):
        self.start()
        for first in ((), ("become",)):
            for how in ("close", "closefrom", "range", "raw", "dup2"):
                with self.subTest(first=first, how=how):
                    server = self.listening()
                    self.calls(server, *first, f"clear {how} 3", "fill")
                    # A child's parent still listens.
                    self.listend.wait_workers(len(first))
                    self.assertEqual(server.ask("files"), WHOLE)
                    server.kill()
                    self.listend.wait_workers(0)

    def test_a_server_may_close_or_replace_every_number_but_its_channels(self):
        def scenario(server: Process, port: int) -> list[str]:
            self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {port}", "listen 0", f"clear {how}", "fill")
            client = self.dial(port=port)
            seen = [server.ask("get 0 reject"), client.line(), server.ask("destroy 0"), server.ask("close 0")]
            return seen + [server.ask("files")]

        self.start()
        # The channel is 3 and the kernel's own is 4, which only a raw system call can take away.
        for how in ("close 4", "closefrom 4", "range 4", "dup2 4", "raw 5"):
            with self.subTest(how=how):
                self.assertEqual(self.assert_as_without(scenario)[-1], WHOLE)

    def test_a_channel_that_a_raw_system_call_has_broken_fails_and_harms_no_file(self):
        self.start()
        server = self.listening()
        self.calls(server, "clear raw 4", "fill")
        self.assertEqual((server.ask("id 1 0"), server.ask("files")), (failure(errno.EINVAL), WHOLE))

    def test_a_copy_of_a_channel_is_that_channel(self):
        def scenario(server: Process, port: int) -> list[str]:
            seen = self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {port}", "listen 0")
            for how in ("dup", "fcntl", "dup2", "dup3"):
                client = self.dial(port=port)
                seen += self.calls(server, f"copy 0 {how}", "wait 0 epoll 20000", "get 0 reject") + [client.line()]
            return seen + [server.ask("close 0"), server.ask("fds")]

        self.start()
        self.assertEqual(self.assert_as_without(scenario).count("REJECTED data=busy"), 4)

    def test_a_channel_that_is_opened_by_its_device_number_is_shared(self):
        self.start()
        number = Path("/sys/class/misc/rdma_cm/dev").read_text().strip()
        script = (f"cp -a /dev/infiniband {self.tmp} && mount -t tmpfs none /dev && mkdir /dev/char && "
                  f"cp -a {self.tmp}/infiniband /dev && mv /dev/infiniband/rdma_cm /dev/char/{number} && "
                  'exec "$@"')
        server = self.share(SCRIPT, prefix=("unshare", "--mount", "sh", "-c", script, "sh"))
        self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {PORT}", "listen 0")
        self.assert_serves(server, self.dial())

    def test_a_log_that_nobody_reads_stops_no_thread_and_gets_its_lines_later(self):
        self.start()
        server = self.listening()
        self.calls(server, "clog")
        self.in_thread(server, "get 0 reject")
        self.restart_listend()
        self.assertEqual(self.dial().line(), "REJECTED data=busy")
        self.assertRegex(server.line(), "^CONNECT_REQUEST")
        self.calls(server, "unrelated", "logged", "id 1 0")
        self.assertRegex(server.ask("logged"), r"^rdma-mapctl share: Waiting for [^|]*\|[^|]*Joined port 4420.\|$")

    @races
    def test_threads_serve_while_another_listens_closes_and_forks(self):
        self.start()
        server = self.listening()
        self.calls(server, "channel 2")
        self.in_thread(server, "wait 2 epoll 120000")
        for _ in range(3):
            for _ in range(4):
                server.ask("thread get 0 reject")
            self.restart_listend()
            clients = [self.dial() for _ in range(4)]
            lines = ("channel 1", "id 1 1", f"bind 1 0.0.0.0 {OTHER_PORT}", "listen 1", "copy 1 dup", "spawn",
                     "wait 1 epoll 0", "destroy 1", "close 1")
            server.popen.stdin.write("".join(f"{line}\n" for line in lines).encode())
            replies = " ".join(server.line() for _ in range(len(lines) + len(clients)))
            self.assertEqual((replies.count("CONNECT_REQUEST"), replies.count("errno")), (4, 0), replies)
            self.assertEqual([client.line() for client in clients], ["REJECTED data=busy"] * 4)


class DisturbedWaits(ShareLab):
    """Not for the thread sanitizer. Without share too, it holds such signals back, and reports such a close."""

    def test_a_thread_waits_on_when_another_closes_its_channel(self):
        def scenario(server: Process, port: int) -> list[str]:
            self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {port}", "listen 0")
            thread = self.in_thread(server, "get 0")
            self.calls(server, "destroy 0", "close 0", "channel 0")
            wait_asleep(thread)
            return [server.ask("cancel")]

        self.start()
        self.assertEqual(self.assert_as_without(scenario), ["ok"])

    def test_a_thread_that_waits_follows_a_copy_and_closes_no_number_that_was_used_again(self):
        self.start()
        for lines in (("clear closefrom 4", "fill"), ("copy 0 dup2",)):
            server = self.listening()
            # With both kinds of handler, the library has a descriptor for signals while it waits.
            self.calls(server, f"handle {signal.SIGUSR1:d} restart", f"handle {signal.SIGUSR2:d} interrupt")
            self.in_thread(server, "get 0 reject")
            self.calls(server, *lines)
            self.assertEqual((self.dial().line(), server.line()[:15]), ("REJECTED data=busy", "CONNECT_REQUEST"))
            self.assertEqual(server.ask("files"), WHOLE)
            server.kill()

    def test_a_signal_restarts_or_interrupts_a_wait_as_its_handler_says(self):
        def scenario(server: Process, port: int) -> list[str]:
            def signalled(number: int) -> str:
                wait_asleep(server.pid)
                server.popen.send_signal(number)
                return server.line()

            self.calls(server, "channel 0", "id 0 0", f"bind 0 0.0.0.0 {port}", "listen 0",
                       f"handle {signal.SIGUSR1:d} restart")
            server.popen.stdin.write(b"get 0 reject\n")
            seen = [signalled(signal.SIGUSR1), self.dial(port=port).line(), server.line()]
            self.calls(server, f"handle {signal.SIGUSR2:d} interrupt")
            server.popen.stdin.write(b"get 0\n")
            seen += [signalled(signal.SIGUSR1), signalled(signal.SIGUSR1), signalled(signal.SIGUSR2)]
            return seen + [server.line()]

        self.start()
        self.assertEqual(self.assert_as_without(scenario)[-1], failure(errno.EINTR))

    def test_an_early_signal_interrupts_beside_a_handler_that_restarts(self):
        self.start()
        server = self.listening()
        self.calls(server, f"handle {signal.SIGCHLD:d} restart", f"handle {signal.SIGALRM:d} interrupt")

        def interrupts() -> bool:
            """On a busy host the signal can come before the call, which then waits, as in the kernel."""
            self.assertEqual(server.ask("alarm 15 0"), "signal")
            wait_asleep(server.pid)
            if waits := not Path(f"/proc/{server.pid}/syscall").read_text().startswith("0 0x0 "):
                server.popen.send_signal(signal.SIGALRM)
                self.assertEqual(server.line(), "signal")
            self.assertEqual(server.line(), failure(errno.EINTR))
            return not waits

        wait_for(interrupts, "EINTR")
