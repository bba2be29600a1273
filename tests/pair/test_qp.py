"""The RC example between two hosts."""

from support.harness import BUILD, wait_for
from support.pair import HERE, RXE, THERE, PairTest

HELLO = BUILD / "examples/rc-hello"
PORT = 18515


class Hello(PairTest):
    def test_the_ends_agree_on_the_smaller_mtu_and_greet_each_other(self):
        with THERE.with_mtu(2200):
            server = self.spawn_there(HELLO, "listen", RXE.peer6, PORT)
            wait_for(lambda: f":{PORT:04X} " in THERE.read("/proc/net/tcp6"), "listener")
            for said in (HERE.run(HELLO, "connect", RXE.peer6, PORT), f"{server.line()}\n{server.line()}\n"):
                self.assertRegex(said, r"^Connected with an MTU of 2048.\nHello from rxe0:1, GID index \d+.\n$")
            self.assertEqual(server.wait(), 0)
