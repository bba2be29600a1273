"""How long ping takes to give up a dead path, alone and among many."""

import time
from statistics import median

from support.figures import report
from support.pair import RXE, SIW, THERE, PairTest, ping

ROUNDS = 3
LIVE = [f"10.0.0.{n}" for n in range(10, 110)]
BLOCKED = [f"10.0.0.{n}" for n in range(128, 178)]
ABSENT = [f"10.0.0.{n}" for n in range(200, 250)]


def timed(*peers):
    start = time.monotonic()
    causes = [path["cause"] for path in ping(*peers, status=1)]
    return time.monotonic() - start, causes


class Dead(PairTest):
    def test_a_verdict_comes_soon(self):
        self.serve()
        for name, fault, peer, cause in (
                ("no neighbour", THERE.firewall("accept"), ABSENT[0], "no-neighbour"),
                ("UDP 4791 dropped", THERE.dropping_roce(), RXE.peer, "rdma-blocked"),
                ("everything dropped, rxe", THERE.firewall("drop"), RXE.peer, "peer-silent"),
                ("everything dropped, siw", THERE.firewall("drop"), SIW.peer, "peer-silent"),
                ("a black hole, with --serve, rxe", THERE.black_hole(), RXE.peer, "mtu-black-hole"),
                ("a black hole, with --serve, siw", THERE.black_hole(), SIW.peer, "mtu-black-hole"),
                ("the same with ICMP filtered", THERE.firewall("meta length gt 1500 drop; icmp type echo-request drop"),
                 SIW.peer, "data-lost")):
            ping(RXE.peer, SIW.peer)
            with fault:
                times, causes = zip(*(timed(peer) for _ in range(2)))
            self.assertEqual(causes, 2 * ([cause],))
            report(f"seconds to a verdict, {name}", max(times), "at most 3")

    def test_many_paths(self):
        addresses = ("".join(f"addr {verb} {address}/24 dev eth0\n" for address in LIVE + BLOCKED)
                     for verb in ("add", "del"))
        mixed = [peer for pair in zip(LIVE, BLOCKED + ABSENT) for peer in pair]
        expected = [cause for dead in 50 * ["rdma-blocked"] + 50 * ["no-neighbour"] for cause in (None, dead)]
        with THERE.changed(*addresses), THERE.firewall("ip daddr 10.0.0.128/26 udp dport 4791 drop"):
            ping("--timeout", 30, *LIVE)
            ones, manys = [], []
            for _ in range(ROUNDS):
                seconds, causes = timed(BLOCKED[0])
                self.assertEqual(causes, ["rdma-blocked"])
                ones.append(seconds)
                seconds, causes = timed(*mixed)
                self.assertEqual(causes, expected)
                manys.append(seconds)
        report("200 paths of which half are dead / one dead path", median(manys) / median(ones), "at most 3",
               f"{median(manys):.2f} s against {median(ones):.2f} s")
