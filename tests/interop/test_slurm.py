"""A Slurm cluster of two nodes, with the scripts of examples/."""

import re
from pathlib import Path

from cluster import CONDA, NCCL_RANK, NODES, PATIENCE, ClusterTest, on_node
from interop import slurm
from interop.slurm import sinfo, states
from support.harness import ROOT, ctl_json, run, wait_equal
from support.network import ip, rdma, veth


class SlurmTest(ClusterTest):
    def start_slurm(self, *settings):
        head, *nodes = (slurm.Machine(name, "127.0.0.1", on_node(name)) for name in ("head", *NODES))
        slurm.start(self, head, nodes, *settings)


class TaskProlog(SlurmTest):
    def setUp(self):
        super().setUp()
        self.add_front_end()
        self.add_uneven_rails()
        self.start_slurm(f"TaskProlog={ROOT}/examples/slurm-task-prolog")
        wait_equal(states, {"a": "idle", "b": "idle"}, PATIENCE)

    def srun(self, request, *command, status=0):
        """For each node, the lines that its task printed; and all that the prolog said."""
        done = run("srun", "--nodes=2", "--label", *command, env={"RDMAMAP_ENV": request}, status=status,
                   timeout=PATIENCE)
        printed = {node: re.findall(rf"^{rank}: (?!{node}: )(.*)", done.stdout, re.MULTILINE)
                   for rank, node in enumerate(NODES)}
        return printed, "\n".join(re.findall(r"^\d: ([ab]: .*)", done.stdout, re.MULTILINE))

    def test_nccl_takes_each_nodes_own_rails(self):
        self.assertEqual(self.srun("", *NCCL_RANK, "list"), ({"a": ["a0 a1 a2"], "b": ["b0 b1 b2"]}, ""))
        self.assertEqual(self.srun("nccl 10.8.0.0/16", *NCCL_RANK, "list")[0], {"a": ["a1 a2"], "b": ["b1 b2"]})

    def test_two_consumers_and_no_target(self):
        request = "nccl,ucx --gid-by range"
        for node, lines in self.srun(request, "env")[0].items():
            settings = ctl_json("env", *request.split(), prefix=on_node(node))["settings"]
            rails = f"{node}1:1,{node}2:1"
            self.assertEqual((settings["NCCL_IB_HCA"], settings["UCX_NET_DEVICES"]), (f"={rails}", rails))
            self.assertLessEqual({f"{name}={value}" for name, value in settings.items()}, set(lines))
        for node, lines in self.srun(request, CONDA / "bin/ucx_info", "-p", "-u", "t")[0].items():
            self.assertEqual(set(re.findall(r"_verbs/(\w+):1", "\n".join(lines))), {f"{node}1", f"{node}2"})

    def test_an_exclusion_outlives_the_prolog_of_the_batch_script(self):
        output = self.tmp / "output"
        run("sbatch", "--wait", "--nodes=2", "--output", output, "--wrap", "srun printenv NCCL_IB_HCA",
            env={"RDMAMAP_ENV": "nccl", "NCCL_IB_HCA": "^=a1,b1"}, timeout=PATIENCE)
        self.assertCountEqual(re.findall("(?m)^=.*", output.read_text()), ["=a2:1", "=b2:1"])

    def test_a_task_does_not_start_on_a_node_that_lacks_a_rail(self):
        ip("addr del 10.8.2.2/24 dev ethb2")
        printed, said = self.srun("nccl 10.8.0.0/16 --expect 2", "echo", "started", status=1)
        self.assertEqual(printed, {"a": ["started"], "b": []})
        self.assertRegex(said, r"(?m)^b: rdma-mapctl: Expected 2 active ports, and found 1: b1:1")


class HealthCheck(SlurmTest):
    def test_a_broken_node_is_drained_until_it_is_repaired(self):
        """Node a has two rails. Node b has no device that it can open."""
        ip(veth("etha1", "10.8.1.1/24") + veth("etha2", "10.8.2.1/24"))
        rdma("link add a1 type rxe netdev etha1 ; link add a2 type rxe netdev etha2")
        options = Path("/etc/default/rdma-health-check")
        options.write_text('DOCTOR_OPTIONS="--expect 2"\n')
        self.addCleanup(options.unlink)
        self.start_slurm(f"HealthCheckProgram={ROOT}/examples/slurm-health-check", "HealthCheckInterval=10")
        wait_equal(states, {"a": "idle", "b": "drained"}, PATIENCE)
        self.assertRegex(sinfo("%E")["b"], "^rdma: error ")

        ip("link set etha2p down")
        wait_equal(states, {"a": "drained", "b": "drained"}, PATIENCE)
        self.assertRegex(sinfo("%E")["a"], "^rdma: error port-down: a2:1")

        ip("link set etha2p up")
        wait_equal(states, {"a": "idle", "b": "drained"}, PATIENCE)
        self.assertEqual(run("srun", "hostname", timeout=PATIENCE).stdout, "a\n")
