"""Starts Slurm's daemons on machines that share the guest's files."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

from interop.cluster import PATIENCE
from support.harness import CTL, TestCase, run, wait_for

ETC = Path("/etc/slurm")
CONTROLLER_PORT = 6817
FIRST_NODE_PORT = 7001
CONFIGURATION = """
ClusterName=lab
SlurmctldHost={head.name}({head.address})
SlurmctldPort={port}
SlurmUser=root
AuthInfo=socket={tmp}/munge
StateSaveLocation={tmp}/state
SlurmdSpoolDir={tmp}/spool-%n
SlurmdPidFile={tmp}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MessageTimeout=60
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Machine(NamedTuple):
    name: str
    address: str
    prefix: tuple[Any, ...]  # runs a command there, as root


def sinfo(field: str, prefix: tuple[Any, ...] = ()) -> dict[str, str]:
    listing = run(*prefix, "sinfo", "--noheader", "--Node", f"--format=%N {field}").stdout
    return dict(line.split(" ", 1) for line in listing.splitlines())


def states(prefix: tuple[Any, ...] = ()) -> dict[str, str]:
    return sinfo("%T", prefix)


def start_daemon(test: TestCase, machine: Machine, port: int, *command: Any) -> None:
    daemon = test.spawn(*machine.prefix, *command)
    wait_for(lambda: daemon.popen.poll() is not None or run(*machine.prefix, "ss", "-Hltn", "sport", port).stdout,
             f"daemon on {machine.name}", PATIENCE)
    test.assertIsNone(daemon.popen.poll(), daemon.log())


def start(test: TestCase, head: Machine, nodes: list[Machine], *settings: str) -> None:
    """The daemons end with the test. Jobs find rdma-mapctl in their path."""
    tmp, ports = test.tmp, list(enumerate(nodes, FIRST_NODE_PORT))
    shutil.copy(CTL, "/usr/local/bin")
    # Debian's package would make this link when it is installed.
    if not (step := Path("/usr/sbin/slurmstepd")).exists():
        step.symlink_to("slurmstepd-wlm")
    ETC.mkdir(exist_ok=True)
    lines = [f"NodeName={node.name} NodeAddr={node.address} Port={port} CPUs=1" for port, node in ports]
    (ETC / "slurm.conf").write_text(CONFIGURATION.format(head=head, tmp=tmp, port=CONTROLLER_PORT)
                                    + "".join(f"{line}\n" for line in (*lines, *settings)))
    # Version 2 needs systemd.
    (ETC / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    run("mungekey", "--create", "--keyfile", tmp / "key")
    test.spawn("munged", "--foreground", "--force", "--socket", tmp / "munge", "--key-file", tmp / "key",
               "--pid-file", tmp / "munge.pid", "--seed-file", tmp / "seed")
    wait_for((tmp / "munge").exists, "munged", PATIENCE)
    start_daemon(test, head, CONTROLLER_PORT, "slurmctld-wlm", "-D")
    for port, node in ports:
        # The limit is that of Debian's slurmd.service.
        start_daemon(test, node, port, "prlimit", "--memlock=unlimited", "slurmd-wlm", "-D", "-N", node.name)
