"""NCCL's own InfiniBand transport between two hosts that are a spine apart."""

from interop.cluster import NCCL_RANK, PATIENCE, under_exec
from interop.nccl_rank import MESSAGE
from support.fabric import RDMA_MTU, FabricTest, packets_received
from support.recorded import forget_consumer_settings


class Nccl(FabricTest):
    def start(self, *wrapper):
        """A sender on the first host, a receiver on the second, and the devices that each has chosen."""
        forget_consumer_settings()
        # By default NCCL tries for minutes to reach a peer that does not answer.
        settings = {"NCCL_IB_MQP_RETRY_CNT": "0", "NCCL_SOCKET_IFNAME": "eth0", "NCCL_DEBUG": "WARN",
                    "NCCL_DEBUG_FILE": "/dev/stderr"}
        ranks = [self.spawn(*host.as_root, *wrapper, *NCCL_RANK, role, env=settings)
                 for host, role in zip(self.hosts, ("send", "receive"))]
        return *ranks, [rank.line(PATIENCE).split() for rank in ranks]

    def test_under_exec_a_message_crosses_a_spine_on_each_rail(self):
        sender, receiver, chosen = self.start(*under_exec("nccl"))
        self.assertEqual(chosen, [[rail.device for rail in host.rails] for host in self.hosts[:2]])
        for source, peer in zip(self.hosts[0].rails, self.hosts[1].rails):
            before = packets_received(peer.device)
            with self.fabric.counting_at_spines(source.address, peer.address) as crossed:
                sender.popen.stdin.write(receiver.line(PATIENCE).encode() + b"\n")
                for rank in (receiver, sender):
                    self.assertEqual(rank.line(PATIENCE), "done", sender.log() + receiver.log())
                self.assertGreaterEqual(crossed(), len(MESSAGE))
            self.assertGreaterEqual(packets_received(peer.device) - before, len(MESSAGE) // RDMA_MTU)
