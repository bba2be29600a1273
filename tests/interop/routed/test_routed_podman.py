"""A container with its own network namespace writes to another host's memory."""

import re
import shutil
from pathlib import Path

from interop.containers import node
from interop.containers.node import CONFINED, PATIENCE, podman
from support import image
from support.fabric import FabricTest, packets_received
from support.harness import BUILD, CTL, run, wait_for

ADDRESS = "10.0.1.100"
DEVICE = "pod0"
MESSAGES, MESSAGE_BYTES = 20, 16384
WRITE_BW = ("ib_write_bw", "-F", "-n", MESSAGES, "-s", MESSAGE_BYTES)


def lend(program):
    """Options that mount a program of this machine into the image, with the libraries that the image lacks."""
    files = [path := shutil.which(program), *re.findall(r"=> (\S+)", run("ldd", path).stdout)]
    return [f"--volume={file}:{file}:ro" for file in files if not Path(f"{BUILD}/image/root{file}").exists()]


class Podman(FabricTest):
    def start_pod(self, rail):
        """A container holds the pod's namespace, with a macvlan on the rail. Returns the node of its RDMA device."""
        node.prepare()
        node.load_into_podman()
        node.write_network("routed", {"type": "macvlan", "master": rail.netdev, "ipam": {
            "type": "static", "addresses": [{"address": f"{ADDRESS}/24"}],
            "routes": [{"dst": "10.0.0.0/16", "gw": str(rail.gateway.ip)}]}})
        with rail.host.network():
            podman("run", "--detach", "--name=pod", "--pull=never", "--network=routed", *CONFINED, image.NAME,
                   "sleep", PATIENCE * 10)
        self.addCleanup(podman, "rm", "--force", "--time=0", "pod")
        # rxe does not receive for a macvlan in another namespace. So the pod gets a device of its own, as with a VF.
        inside = node.in_network_of(int(podman("inspect", "--format={{.State.Pid}}", "pod").stdout))
        run(*inside, "rdma", "link", "add", DEVICE, "type", "rxe", "netdev", "eth0")
        self.addCleanup(run, *inside, "rdma", "link", "del", DEVICE)
        wait_for(lambda: ADDRESS in node.ipv4_gids(DEVICE), "GID")
        return next(f"/dev/infiniband/{verbs.name}" for verbs in Path("/sys/class/infiniband_verbs").glob("uverbs*")
                    if (verbs / "ibdev").read_text() == f"{DEVICE}\n")

    def test_a_container_writes_across_a_spine(self):
        verbs, peer = self.start_pod(self.hosts[0].rails[0]), self.hosts[1].rails[0]
        server = self.spawn(*peer.host.as_user, CTL, "exec", "perftest", peer.netdev, "--", *WRITE_BW)
        wait_for(lambda: peer.host.listens(18515), "server", PATIENCE)
        with self.fabric.counting_at_spines(ADDRESS, peer.address) as crossed:
            client = podman("run", "--rm", "--pull=never", "--network=container:pod", f"--device={verbs}",
                            "--ulimit=memlock=-1:-1", *CONFINED, *lend("ib_write_bw"), image.NAME,
                            "rdma-mapctl", "exec", "perftest", "--", *WRITE_BW, peer.address)
            self.assertEqual(server.wait(PATIENCE), 0, server.log())
            self.assertGreaterEqual(crossed(), MESSAGES * MESSAGE_BYTES)
        self.assertRegex(client.stdout, rf"Device\s*: {DEVICE}\n")
        self.assertGreater(packets_received(DEVICE), 0)
