"""Open MPI between two nodes. It can silently fall back to TCP, so the tests check the devices' counters."""

import os

from cluster import CONDA, HERE, NODES, PATIENCE, ClusterTest, busy_devices, on_node, packets_received, under_exec
from mpi_rank import MESSAGE_BYTES
from support.harness import ctl_json, run

RDMA_MTU = 1024
RAIL = "10.8.1.0/24"


class OpenMpiTest(ClusterTest):
    launcher = ()
    library = ""

    def setUp(self):
        super().setUp()
        for port in (1, 2):
            self.add_port(port)
            self.add_address(port, f"10.8.{port}.{{}}/24")

    def mpirun(self, *wrapper, way="sendrecv"):
        return run(*on_node("a", *self.launcher, HERE / "remote-shell", "--allow-run-as-root", "--bind-to", "none",
                            "--host", "a,b", "-np", 2, *wrapper, "python3", "-S", HERE / "mpi_rank.py",
                            self.library, way), status=None, timeout=PATIENCE)

    def assert_succeeded(self, job):
        self.assertEqual(job.returncode, 0, job.stdout + job.stderr)
        for node in NODES:
            self.assertIn(f"{node} has its message", job.stdout)

    def assert_ran_without_rdma(self, job):
        self.assert_succeeded(job)
        self.assertEqual(busy_devices(), set())

    def assert_ran_on_the_first_rail(self, job):
        self.assert_succeeded(job)
        self.assertEqual(busy_devices(), {"a1", "b1"})
        for device in ("a1", "b1"):
            self.assertGreaterEqual(packets_received(device), MESSAGE_BYTES // RDMA_MTU)


class FromCondaForge(OpenMpiTest):
    launcher = ("env", f"PATH={CONDA}/bin:{os.environ['PATH']}", "mpirun", "--mca", "plm_ssh_agent")
    library = CONDA / "lib/libmpi.so.40"

    def test_messages(self):
        self.assert_ran_without_rdma(self.mpirun())
        self.assert_ran_on_the_first_rail(self.mpirun(*under_exec("openmpi", RAIL)))

    def test_one_sided_communication(self):
        self.assert_ran_on_the_first_rail(self.mpirun(*under_exec("openmpi", RAIL), way="put"))

    def test_it_fails_where_roce_is_blocked(self):
        run("nft", "insert rule inet witness arrivals udp dport 4791 counter drop")
        self.assert_ran_without_rdma(self.mpirun())
        job = self.mpirun(*under_exec("openmpi", RAIL), "env", "UCX_UD_TIMEOUT=3s")
        self.assertNotEqual(job.returncode, 0, job.stdout + job.stderr)
        self.assertRegex(run("nft", "list chain inet witness arrivals").stdout, "counter packets [1-9]")


class FromDebian(OpenMpiTest):
    """Its configuration file has pml = ^ucx."""

    launcher = ("mpirun.openmpi", "--mca", "plm_rsh_agent")
    library = "libmpi.so.40"

    def test_under_exec_ucx_it_takes_tcp_and_we_say_so(self):
        job = self.mpirun(*under_exec("ucx", RAIL))
        self.assert_ran_without_rdma(job)
        self.assertRegex(job.stderr, r"rdma-mapctl: .*pml = \^ucx")
        notes = ctl_json("doctor", status=None)["notes"]
        self.assertIn(("openmpi-without-ucx", "/etc/openmpi/openmpi-mca-params.conf"),
                      [(note["id"], note["subject"]) for note in notes])

    def test_under_exec_openmpi_it_takes_rdma(self):
        new_ucx = ":".join(f"{CONDA}/lib/lib{name}.so.0" for name in ("ucm", "ucs", "uct", "ucp"))
        self.assert_ran_on_the_first_rail(self.mpirun(*under_exec("openmpi", RAIL), "env", f"LD_PRELOAD={new_ucx}"))

    def test_with_its_own_ucx_it_takes_rdma_or_fails(self):
        """UCX 1.13 loses its connection on rxe after the first packets."""
        job = self.mpirun(*under_exec("openmpi", RAIL), "env", "UCX_UD_TIMEOUT=5s")
        self.assertEqual(busy_devices(), {"a1", "b1"})
        if job.returncode == 0:
            self.assert_ran_on_the_first_rail(job)
