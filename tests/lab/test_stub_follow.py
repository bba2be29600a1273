"""What a card changes with an event and without one, and what the daemon asks of it."""

import errno
import json
import os

from support.harness import ctl, wait_equal, wait_for
from support.network import ip, veth
from support.reference import changes_until, check_daemon, watch
from support.stub import PKEY_TABLE_SIZE, Card, StubTest, ib, roce


class Follow(StubTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.1.0.1/24") + veth("other"))
        self.card = Card("hca0", ib(guid=0x77, pkeys=[0xffff, 0x8002]), roce("e0"))
        ip("""link add link ib0 name child type ipoib pkey 0x8002 ; link set ib0 up ; link set child up
              addr add 10.0.0.1/24 dev ib0 ; addr add 10.2.0.1/24 dev child""")

    def start(self):
        daemon = self.start_daemon()
        daemon.wait_active("10.0.0.1", "10.1.0.1", "10.2.0.1")
        return daemon

    def test_pkeys_are_read_for_their_event_alone(self):
        """On mlx5 each query is a command to the firmware."""
        bystander = Card("hca1", ib(guid=0x88))
        daemon = self.start()
        before = (self.card.pkey_queries(), bystander.pkey_queries())
        self.assertGreaterEqual(min(before), PKEY_TABLE_SIZE)

        ip("link set other mtu 1400 ; link set otherp down ; link add new type veth ; addr add 10.5.0.1/24 dev other")
        wait_for(lambda: daemon.call("List", target="10.5.0.1")["answers"], "new address")
        self.assertEqual((self.card.pkey_queries(), bystander.pkey_queries()), before, "after unrelated links")

        ip("link set e0 mtu 9000 ; addr add 10.0.0.2/24 dev ib0")
        wait_equal(lambda: daemon.best("10.1.0.1", "rdma_mtu"), (4096,))
        daemon.wait_active("10.0.0.2")
        self.assertEqual((self.card.pkey_queries(), bystander.pkey_queries()), before, "after the card's own links")

        # ib_core tells no program of this, so the slow timer finds it.
        bystander.set(subnet_prefix=0xfec0 << 48)
        wait_equal(lambda: daemon.best("hca1", "gid"), ("fec0::88",))
        self.assertEqual((self.card.pkey_queries(), bystander.pkey_queries()), before, "after the slow timer")

        self.card.set(pkeys=[0xffff, 0, 0, 0x8002])
        wait_equal(lambda: daemon.best("10.2.0.1", "pkey_index", "state"), (3, "active"))
        self.card.set(pkeys=[0xffff])
        wait_equal(lambda: daemon.best("10.2.0.1", "pkey_index", "reason"), (None, "no-pkey"))
        self.assertGreater(self.card.pkey_queries(), before[0])
        self.assertEqual(bystander.pkey_queries(), before[1])

        bystander.set(lid=50)
        wait_equal(lambda: daemon.best("hca1", "lid"), (50,))
        self.assertLessEqual(bystander.pkey_queries(), before[1] + 1, "IPoIB itself asks for one entry")
        check_daemon(daemon)

    def test_a_card_out_of_contexts_stays_mapped_and_recovers(self):
        self.card.starve()
        daemon = self.start()
        self.assertEqual([daemon.best(f"10.{net}.0.1", "port", "gid", "max_qp_rd_atom") for net in (0, 1)],
                         [(1, "fe80::77", None), (2, "::ffff:10.1.0.1", None)])
        self.assertEqual(json.loads(ctl("--direct", "record").stdout)["devices"][0]["open_error"],
                         os.strerror(errno.ENOMEM))
        self.card.set(lid=50)
        ip("addr add 10.1.0.2/24 dev e0")
        wait_equal(lambda: (daemon.best("10.0.0.1", "lid"), daemon.best("10.1.0.2", "state")), ((50,), ("active",)))
        self.assertEqual((daemon.open_nodes(), daemon.counter("polling")), (set(), True))
        self.card.starve(False)
        wait_equal(lambda: daemon.best("10.0.0.1", "max_qp_rd_atom", "rdma_mtu"), (16, 4096))
        wait_equal(lambda: (len(daemon.open_nodes()), daemon.counter("polling")), (1, False))
        self.assertEqual(daemon.counter("failed_scans"), 0)
        check_daemon(daemon)

    def test_a_card_is_pulled_from_under_the_daemon(self):
        """Unlike a soft device it does not wait, and leaves the daemon a dead context."""
        Card("stays")
        ip("link set ib1 up ; addr add 10.9.0.1/24 dev ib1")
        daemon = self.start()
        daemon.wait_active("10.9.0.1")
        self.assertEqual(len(daemon.open_nodes()), 2)
        watcher = watch(self, daemon, target="10.9.0.0/16")
        self.card.remove()
        wait_equal(lambda: [daemon.answers(target) for target in ("10.0.0.0/14", "hca0")], [[], []])
        wait_equal(lambda: len(daemon.open_nodes()), 1)
        again = Card("hca0", roce("e0"))
        daemon.wait_active("10.1.0.1")
        again.remove()
        Card("hca0", roce("e0", v1_only=True))
        wait_equal(lambda: daemon.best("10.1.0.1", "gid_type", "state"), ("roce-v1", "active"))
        ip("addr add 10.9.1.1/24 dev ib1")
        self.assertEqual(changes_until(watcher, "10.9.1.1"), [])
        check_daemon(daemon)
        self.assertEqual((len(daemon.open_nodes()), daemon.counter("failed_scans")), (2, 0))
