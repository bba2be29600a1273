"""Being told of changes: watch, wait, the Watch method and the library's descriptor."""

import json
import signal

from support.harness import CTL, HOSTS, Varlink, ctl, wait_equal
from support.network import NetworkTest, ip, veth
from support.reference import CLIENT


def many(numbers):
    return "".join(f"addr add 10.1.{i // 250}.{i % 250}/32 dev e0\n" for i in numbers)


class Watch(NetworkTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24"))
        self.daemon = self.start_daemon()
        wait_equal(lambda: self.daemon.call("List", target="10.0.0.1")["answers"][0]["carrier"], True)

    def watch(self, *arguments):
        return self.spawn(CTL, "--runtime-dir", self.daemon.directory, "watch", *arguments)

    def test_the_state_and_then_each_change(self):
        for source in (("--runtime-dir", self.daemon.directory), ("--direct",)):
            watch = self.spawn(CTL, *source, "watch", "10.0.0.0/16", "--json")
            state = json.loads(watch.line())
            self.assertEqual((state["event"], [each["address"] for each in state["answers"]]), ("state", ["10.0.0.1"]))
            mtu = state["answers"][0]["mtu"]
            ip("addr replace 10.9.0.1/24 dev e0 ; addr add 10.0.1.1/24 dev e0")
            added = json.loads(watch.line())
            self.assertEqual((added["event"], added["old"], added["new"]["address"]), ("added", None, "10.0.1.1"))
            ip("addr del 10.0.1.1/24 dev e0")
            self.assertEqual(json.loads(watch.line())["event"], "removed")
            ip(f"link set e0 mtu {mtu - 1}")
            changed = json.loads(watch.line())
            self.assertEqual((changed["fields"], changed["old"]["mtu"], changed["new"]["mtu"]),
                             (["mtu"], mtu, mtu - 1))

    def test_text_and_a_daemon_that_restarts(self):
        watch = self.watch("10.0.0.1")
        self.assertIn("state: ", watch.line())
        self.assertIn("present 10.0.0.1 on e0", watch.line())
        ip("link set e0 mtu 1400")
        self.assertRegex(watch.line(), r"^\d\d:\d\d:\d\d changed 10.0.0.1 on e0: .*mtu 1500 -> 1400$")
        self.daemon.kill()
        self.assertIn("no-map: ", watch.line())
        self.start_daemon()
        self.assertIn("resync: ", watch.line())

    def test_a_slow_reader_of_the_command_is_told_to_resynchronise(self):
        watch = self.watch("10.1.0.0/16", "--json")
        watch.line()
        watch.popen.send_signal(signal.SIGSTOP)
        for number in range(20):
            ip(many([number]))
            wait_equal(lambda: len(self.daemon.call("List", target="10.1.0.0/16")["answers"]), number + 1)
        watch.popen.send_signal(signal.SIGCONT)
        message = json.loads(watch.line())
        self.assertEqual((message["event"], len(message["answers"])), ("resync", 20))

    def test_a_slow_reader_of_the_socket_misses_nothing_and_stalls_nobody(self):
        slow = self.enterContext(Varlink(self.daemon.directory))
        slow.send("Watch", more=True, target="10.1.0.0/16")
        self.assertEqual(slow.receive()["parameters"]["answers"], [])
        for end in range(500, 2001, 500):
            ip(many(range(end - 500, end)))
            wait_equal(lambda: len(self.daemon.call("List", target="10.1.0.0/16")["answers"]), end)
        known, events = set(), []
        while len(known) < 2000:
            message = slow.receive()["parameters"]
            events.append(message["event"])
            known |= {each["address"] for each in message.get("answers", [])}
            known |= {each["new"]["address"] for each in message.get("changes", [])}
        self.assertEqual((events[0], events[-1]), ("changes", "resync"))

    def test_the_librarys_descriptor(self):
        for number, client in enumerate((self.spawn(CLIENT, self.daemon.directory), self.spawn(CLIENT))):
            self.assertEqual(client.ask("watch"), "watching")
            ip(many([number]))
            while client.ask("watch next") == "changed" and client.ask(f"local 10.1.0.{number}") != "1 ":
                pass
            self.assertEqual(client.ask(f"local 10.1.0.{number}"), "1 ")

    def test_the_descriptor_tells_of_the_daemons_end_and_return(self):
        client = self.spawn(CLIENT, self.daemon.directory)
        client.ask("watch")
        self.daemon.kill()
        self.assertEqual(client.ask("watch next"), "ESTALE")
        self.start_daemon()
        self.assertEqual(client.ask("watch next"), "changed")

    def test_wait(self):
        done = self.daemon.ctl("wait", "10.0.0.1", "--timeout", "0.1", status=1)
        self.assertRegex(done.stderr, r"(?s)no-rdma-device.*timed out")
        ctl("--runtime-dir", self.tmp / "later", "wait", "10.3.0.1", "--timeout", "0", status=3)
        waiting = self.spawn(CTL, "--runtime-dir", self.tmp / "later", "wait", "10.3.0.1", "-o", "device")
        (config := self.tmp / "conf").write_text("exclude-devices = *")
        daemon = self.start_daemon("--replay", HOSTS / "mlx4.json", "--config", config, directory=self.tmp / "later")
        daemon.ctl("wait", "10.3.0.1", "--timeout", "0.5", status=1)
        self.assertIsNone(waiting.popen.poll())
        config.write_text("")
        daemon.popen.send_signal(signal.SIGHUP)
        self.assertEqual((waiting.line(), waiting.wait()), ("mlx4_0", 0))
