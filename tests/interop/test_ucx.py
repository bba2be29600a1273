"""ucx_perftest between two nodes, with a UCX that can select GIDs by subnet."""

import os

from cluster import CONDA, RAIL_ADDRESSES, ClusterTest, busy_devices, on_node, packets_received, senders, under_exec
from support.harness import ctl_json
from support.network import ip

PORT = 13337
MESSAGES = 4
MESSAGE_BYTES = 256 * 1024
PERFTEST = (CONDA / "bin/ucx_perftest", "-p", PORT, "-t", "tag_bw", "-s", MESSAGE_BYTES, "-n", MESSAGES, "-w", 1)


class Ucx(ClusterTest):
    def perftest(self, wrapper):
        return self.run_pair(PORT, (*wrapper, *PERFTEST), (*wrapper, *PERFTEST, "127.0.0.1"))

    def assert_fails_alone(self):
        # With TCP to set it up, the connection fails on one side only, and the other waits for good.
        statuses, output = self.perftest(("env", "UCX_TLS=rc"))
        self.assertNotIn(0, statuses, output)
        self.assertIn("Endpoint timeout", output)
        self.assertEqual(busy_devices(), set())

    def assert_works(self, question, devices, addresses):
        statuses, output = self.perftest(under_exec("ucx", *question))
        self.assertEqual(statuses, [0, 0], output)
        self.assertEqual((busy_devices(), senders()), (devices, addresses))

    def test_subnets_serve_rails_that_share_no_index(self):
        self.add_uneven_rails()
        self.assert_fails_alone()
        refusal = ctl_json("env", "ucx", "10.8.0.0/16", prefix=on_node("a"), status=1)
        self.assertEqual(refusal["reason"], "other-gid")
        self.assert_works(["10.8.0.0/16", "--gid-by", "range"], {"a1", "a2", "b1", "b2"}, RAIL_ADDRESSES)

    def test_subnets_of_ipv6_beside_an_ipv4_vlan(self):
        self.add_port(1)
        self.add_vlan(1, "ab")
        self.add_address(1, "fd00:8::{}/64")
        self.route_over_cable(1, "fd00:8::{}/64")
        self.assert_fails_alone()
        self.assert_works(["fd00:8::/64", "--gid-by", "range"], {"a1", "b1"}, {"fd00:8::1", "fd00:8::2"})

    def test_a_pinned_index_overrides_inherited_subnets(self):
        self.add_port(1)
        self.add_vlan(1, "ab")
        self.add_address(1, "10.8.1.{}/24")
        os.environ["UCX_IB_ROCE_SUBNETS"] = "10.50.0.0/24"
        self.assert_fails_alone()
        self.assert_works(["10.8.0.0/16"], {"a1", "b1"}, {"10.8.1.1", "10.8.1.2"})

    def test_a_vlan_with_a_smaller_mtu_than_its_port(self):
        self.add_port(1)
        ip("".join(f"link set eth{node}1 mtu 9000\nlink add vlan{node}1 link eth{node}1 mtu 1500 type vlan id 8\n"
                   f"link set vlan{node}1 addrgenmode none\nlink set vlan{node}1 up\n" for node in "ab"))
        self.add_address(1, "10.8.1.{}/24", kind="vlan")
        self.assert_works(["10.8.0.0/16"], {"a1", "b1"}, {"10.8.1.1", "10.8.1.2"})
        # At the port's RDMA MTU of 4096 there would be a quarter as many.
        self.assertGreaterEqual(packets_received("b1"), MESSAGES * MESSAGE_BYTES // 1024)
