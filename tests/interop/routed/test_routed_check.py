"""check under real launchers, which tell it its rank and the number of nodes."""

import json
import os
import shlex

from interop import slurm
from interop.cluster import PATIENCE, put_debian_in_place
from support.blame import blamed
from support.fabric import FabricTest
from support.harness import CTL, wait_equal
from support.recorded import forget_consumer_settings


class LauncherTest(FabricTest):
    as_root = False

    def setUp(self):
        super().setUp()
        forget_consumer_settings()
        put_debian_in_place()
        self.directory = self.directory_of_nobody()

    def launch(self, *command, status):
        """Starts a job from the first host. Returns all that it printed."""
        return self.hosts[0].run("env", "--chdir", self.directory, f"HOME={self.directory}", *command, status=status,
                                 root=self.as_root, timeout=PATIENCE).stdout

    def assert_passes_and_then_blames(self, command, fault, part):
        """The output parses as JSON only if exactly one node has printed a report."""
        report = json.loads(self.launch(*command, "--json", status=0))
        self.assertEqual(report["findings"], [])
        self.assertEqual([result["name"] for result in report["results"] if result["paths"]],
                         [host.name for host in self.hosts])
        self.assertEqual(os.listdir(self.directory), [])
        with fault:
            findings = json.loads(self.launch(*command, "--json", status=1))["findings"]
        self.assertEqual(blamed(self.fabric, findings), {part}, findings)


class Slurm(LauncherTest):
    def test_srun(self):
        machines = [slurm.Machine(host.name, host.rails[0].address, host.as_root) for host in self.hosts]
        slurm.start(self, machines[0], machines)
        wait_equal(lambda: slurm.states(machines[0].prefix), {host.name: "idle" for host in self.hosts}, PATIENCE)
        command = ("srun", f"--nodes={len(machines)}", "rdma-mapctl", "check")
        spine, rail = self.fabric.spines[1], self.hosts[2].rails[1]
        self.assert_passes_and_then_blames(command, spine.dropping_roce(), spine)
        with rail.dead():
            text = self.launch(*command, status=1)
        self.assertEqual(text.count(f"error port-down: node3 {rail.device}:1\n"), 1, text)


class OpenMpi(LauncherTest):
    as_root = True

    def remote_shell(self):
        """What mpirun uses in place of ssh. Only root can enter another host."""
        script = self.tmp / "remote-shell"
        cases = "".join(f'{host.name}) exec {shlex.join(host.as_root)} sh -c "$*" ;;\n' for host in self.hosts)
        script.write_text(f"#!/bin/sh\nhost=$1\nshift\ncase $host in\n{cases}esac\n")
        script.chmod(0o755)
        return script

    def test_mpirun(self):
        """mpirun ends the job when the first node fails, so the report must be out by then."""
        command = ("mpirun.openmpi", "--allow-run-as-root", "--mca", "plm_rsh_agent", self.remote_shell(),
                   "--mca", "oob_tcp_if_include", "eth0", "--bind-to", "none",
                   "--host", ",".join(host.name for host in self.hosts), CTL, "check")
        rail = self.hosts[3].rails[0]
        self.assert_passes_and_then_blames(command, rail.dropping_roce(), rail)
