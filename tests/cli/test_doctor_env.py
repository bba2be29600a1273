"""What rdma-mapctl doctor says of the consumers' variables, on recorded hosts."""

from support.doctor import DoctorTest
from support.harness import ctl_json
from support.recorded import Recording


class Environment(DoctorTest):
    def check(self, host, wanted, *cases, **common):
        """Each case is a variable, its value, and what the evidence holds, or None for silence."""
        for name, value, part in cases:
            with self.subTest(name=name, value=value):
                options, env = ("--ignore", "gid-index-differs,port-down"), {**common, name: value}
                if part is None:
                    self.quiet(host, *options, **env)
                else:
                    self.assertIn(part, self.only(host, wanted, *options, **env)["evidence"])

    def test_device_lists(self):
        self.check("gpu-node-a", "env-device",
                   ("NCCL_IB_HCA", "=mlx5_0,mlx5_5", "no RDMA device mlx5_5"),
                   ("NCCL_IB_HCA", "mlx5_1", "also matches mlx5_10"),
                   ("NCCL_IB_HCA", "^mlx5", "no active RDMA port"),
                   ("NCCL_IB_HCA", "=mlx5_1", None), ("NCCL_IB_HCA", "mlx5", None),
                   ("NCCL_IB_HCA", "mlx5_1,mlx5_10,mlx5_11", None), ("NCCL_IB_HCA", "^=mlx5_5", None),
                   ("NVSHMEM_HCA_LIST", "mlx5_0:2", "no RDMA port mlx5_0:2"),
                   ("NVSHMEM_HCA_LIST", "=mlx5_0:1", "=mlx5_0"), ("NVSHMEM_HCA_LIST", "mlx5_1:1", None),
                   ("UCX_NET_DEVICES", "rail0", "TCP"), ("UCX_NET_DEVICES", "mlx5_0", "port number"),
                   ("UCX_NET_DEVICES", "mlx5_0:1,eno1", None), ("UCX_NET_DEVICES", "all", None))
        self.check(Recording("gpu-node-a").unplug("rail1", "mlx5_1"), "env-device",
                   ("NCCL_IB_HCA", "=mlx5_0,mlx5_1", "mlx5_1:1, which is down"),
                   ("NCCL_IB_HCA", "mlx5", None))

    def test_a_pinned_index(self):
        self.check("mlx5-roce", "env-gid-index",
                   ("NCCL_IB_GID_INDEX", "3", "mlx5_1:1 that means index 3, which is the link-local"),
                   ("NVSHMEM_IB_GID_INDEX", "4", "RoCE v1"), ("UCX_IB_GID_INDEX", "7", "is empty"),
                   ("NCCL_IB_GID_INDEX", "-1", None), ("UCX_IB_GID_INDEX", "auto", None))
        self.check("mlx5-roce", "", ("NCCL_IB_GID_INDEX", "3", None), NCCL_IB_HCA="mlx5_0")
        self.check("mlx5-pod", "env-gid-index", ("NCCL_IB_GID_INDEX", "11", "no active address"))
        self.check("infiniband", "env-gid-index", ("UCX_IB_GID_INDEX", "3", "InfiniBand"),
                   ("NCCL_IB_GID_INDEX", "3", None))
        self.check("gpu-node-a", "env-gid-index", ("UCX_IB_ROCE_SUBNETS", "10.8.0.0/16", "refuses"),
                   ("UCX_IB_ROCE_SUBNETS", "all", None), UCX_IB_GID_INDEX="3")
        self.check(Recording("gpu-node-a").add_address("rail1", "fd00::1/64", "mlx5_1", at=2),
                   "env-gid-index", ("NCCL_IB_GID_INDEX", "3", "fd00::1"))

    def test_address_ranges(self):
        self.check("gpu-node-a", "env-address-range",
                   ("NCCL_IB_ADDR_RANGE", "10.8.0.0/22", "On mlx5_8:1 that means index 0"),
                   ("NCCL_IB_ADDR_RANGE", "10.8.0.0/16", None),
                   ("NCCL_IB_ADDR_RANGE", "10.8.0.0/24,10.8.1.0/24", "not one subnet"),
                   ("NVSHMEM_IB_ADDR_RANGE", "fd00::/64", "AF_INET6"),
                   ("NCCL_IB_ADDR_FAMILY", "AF_INET6", "link-local"),
                   ("NCCL_IB_ROCE_VERSION_NUM", "1", "RoCE v1"), ("NCCL_IB_ROCE_VERSION_NUM", "2", None),
                   ("UCX_IB_ROCE_SUBNETS", "10.8.0.0/22", "mlx5_8:1 has no GID"),
                   ("UCX_IB_ROCE_SUBNETS", "10.8.0.0/22,10.8.4.0/22", None))

    def test_switches_that_turn_rdma_off(self):
        self.check("gpu-node-a", "env-no-rdma", ("NCCL_IB_DISABLE", "1", "no RDMA port"),
                   ("NCCL_IB_DISABLE", "0", None), ("NCCL_NET", "Socket", "no RDMA port"),
                   ("UCX_TLS", "tcp", "no RDMA port"), ("UCX_TLS", "rc,sm", None))

    def test_a_device_that_nvshmem_would_skip(self):
        self.check("mlx4", "env-device", ("NVSHMEM_HCA_LIST", "mlx4_0:1", "NVSHMEM_HCA_PREFIX"))
        self.quiet("mlx4", NVSHMEM_HCA_LIST="mlx4_0:1", NVSHMEM_HCA_PREFIX="mlx4")

    def test_partitions(self):
        self.check("ipoib", "env-pkey", ("UCX_IB_PKEY", "0x800a", "mlx4_0:2"),
                   ("UCX_IB_PKEY", "0xa", None), ("NCCL_IB_PKEY", "10", "mlx4_0:2"),
                   ("NCCL_IB_PKEY", "2", None))

    def test_what_env_prints_is_no_fault(self):
        for host, target in (("gpu-node-a", "10.8.0.0/22"), ("mlx5-pod", "net1"), ("mlx4", "10.3.1.1"),
                             ("mlx5-lag", "bond0.20"), ("infiniband", "mlx5_1")):
            for consumer in ("nccl", "ucx", "nvshmem"):
                with self.subTest(host=host, consumer=consumer):
                    self.quiet(host, **ctl_json(*self.replay(host), "env", consumer, target)["settings"])
