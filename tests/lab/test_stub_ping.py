"""ping on InfiniBand, as far as a card that moves no data lets it get."""

from support.harness import ctl, ctl_json, wait_equal
from support.network import ip
from support.stub import Card, StubTest, ib


def probe(*peers):
    return ctl_json("ping", "--timeout", 0.5, *peers, status=1)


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
        ip("link set ib0 up ; addr add 10.0.0.1/24 dev ib0\n"
           "neigh add 10.0.0.3 dev ib0 lladdr 00:00:00:09:fe:80:00:00:00:00:00:00:02:00:00:00:00:00:00:99")
        wait_equal(lambda: ctl("lookup", "10.0.0.1", status=None).returncode, 0)
        (recording := self.tmp / "peer.json").write_text(ctl("record").stdout)
        report = probe("10.0.0.2", "10.0.0.3", recording)
        self.assertEqual([(path["device"], path["failed_step"], path["cause"]) for path in report["paths"]],
                         [("hca0", "neighbour", "no-neighbour"), ("hca0", "rdma", "no-path-record")])
        self.assertIn("partition", report["paths"][0]["message"])
        self.assertRegex(report["left_out"][0], r"no IPoIB address on hca0:2 \(LID 9\)$")
