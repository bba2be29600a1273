"""ping on InfiniBand, as far as a card that moves no data lets it get."""

from support.harness import ctl, ctl_json, wait_equal
from support.network import ip
from support.stub import Card, StubTest, ib, ipoib_peer


def probe(*peers):
    return ctl_json("ping", "--timeout", 0.5, *peers, status=1)


def bring_up(*neighbours):
    ip("link set ib0 up ; addr add 10.0.0.1/24 dev ib0\n" + "".join(neighbours))
    wait_equal(lambda: ctl("lookup", "10.0.0.1", status=None).returncode, 0)


class InfiniBand(StubTest):
    def test_without_ipoib_it_names_ibping(self):
        Card("hca0", ib(lid=7))
        (recording := self.tmp / "peer.json").write_text(ctl("record").stdout)
        paths = probe("10.0.0.2", recording)["paths"]
        self.assertEqual([(path["failed_step"], path["cause"]) for path in paths], 2 * [("route", "no-ipoib")])
        for path in paths:
            self.assertIn("hca0:1 (LID 7)", path["message"])
            self.assertIn("ibping", path["check_here"])

    def test_through_ipoib(self):
        Card("hca0", ib(), ib(lid=9))
        bring_up(ipoib_peer("10.0.0.3", "unknown"))
        (recording := self.tmp / "peer.json").write_text(ctl("record").stdout)
        report = probe("10.0.0.2", "10.0.0.3", recording)
        self.assertEqual([(path["device"], path["failed_step"], path["cause"]) for path in report["paths"]],
                         [("hca0", "neighbour", "no-neighbour"), ("hca0", "rdma", "no-path-record")])
        self.assertIn("partition", report["paths"][0]["message"])
        self.assertRegex(report["left_out"][0], r"no IPoIB address on hca0:2 \(LID 9\)$")

    def test_the_subnet_administrator_is_asked_once_for_each_path(self):
        """The kernel repeats a query that gets no answer."""
        card = Card("hca0")
        cases = (("10.0.0.2", "alive", None, 20, {1}), ("10.0.0.3", "silent", "peer-silent", 0, {1}),
                 ("10.0.0.4", "unknown", "no-path-record", 0, {1}),
                 ("10.0.0.5", "unanswered", "no-path-record", 0, {1, 2}))
        bring_up(*(ipoib_peer(peer, kind) for peer, kind, *_ in cases))
        for peer, kind, cause, answers, queries in cases:
            with self.subTest(kind):
                before = card.path_queries()[0]
                (path,) = ctl_json("ping", "--count", 20, peer, status=None)["paths"]
                self.assertEqual((path["cause"], path["received"]), (cause, answers))
                self.assertIn(card.path_queries()[0] - before, queries)

    def test_the_subnet_administrator_gets_at_most_100_queries_a_second(self):
        card = Card("hca0")
        peers = [f"10.0.0.{n}" for n in range(2, 42)]
        bring_up(*(ipoib_peer(peer, "alive") for peer in peers))
        ctl("ping", "--timeout", 4, *peers)
        count, least_gap = card.path_queries()
        self.assertGreaterEqual(least_gap, 0.01)
        self.assertEqual(count, len(peers))
