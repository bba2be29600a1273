"""The image under podman, Docker and skopeo."""

import json
from pathlib import Path

import node
from node import CONFINED, PATIENCE, podman
from support import image
from support.harness import ctl_json, run, wait_equal, wait_for
from support.network import LabTest, ip, rdma


class EngineTest(LabTest):
    def setUp(self):
        super().setUp()
        node.prepare()
        node.add_rails()

    def assert_answers_for_the_host(self, *engine):
        shown = run(*engine, "run", "--rm", "--pull=never", "--network=host", *CONFINED, image.NAME, "rdma-mapctl",
                    "lookup", "10.7.1.2", "-o", "device,gid_index", timeout=PATIENCE).stdout
        self.assertEqual(shown, f"r1 {node.ipv4_gids('r1')['10.7.1.2']}\n")


class Podman(EngineTest):
    def setUp(self):
        super().setUp()
        node.load_into_podman()
        node.write_network("rail0", node.macvlan(0))

    def start(self, *options):
        """The image's own command, on a macvlan. Returns its process id."""
        podman("run", "--detach", "--name=it", "--pull=never", "--network=rail0", *CONFINED, *options, image.NAME)
        self.addCleanup(podman, "rm", "--force", "it")
        pid = int(podman("inspect", "--format={{.State.Pid}}", "it").stdout)
        wait_for(Path(f"/proc/{pid}/root/run/rdma-mapd/status").exists, "daemon", PATIENCE)
        return pid

    def inside(self, *arguments, **options):
        return json.loads(podman("exec", "it", "rdma-mapctl", "--json", *arguments, **options).stdout)

    def test_podman_on_the_hosts_network(self):
        self.assert_answers_for_the_host("podman")

    def test_podman_runs_a_daemon_for_a_macvlan(self):
        pid = self.start("--device=/dev/infiniband")
        self.assertEqual(Path(f"/proc/{pid}").stat().st_uid, image.USER)
        status = self.inside("status")
        self.assertEqual((status["source"], status["daemon"]["polling"]), ("daemon", False))
        address = node.address_of(pid, "eth0")
        best, = self.inside("lookup", "eth0")["answers"]
        self.assertEqual((best["address"], best["device"], best["gid_index"], best["path_mtu"]),
                         (address, "r0", node.ipv4_gids("r0")[address], 1024))
        self.assertEqual(ctl_json("lookup", address, status=1)["reason"], "not-local")
        ip("link set e0p down")
        wait_equal(lambda: self.inside("lookup", address, status=None).get("reason"), "no-carrier", PATIENCE)

    def test_podman_shows_that_rxe_does_not_connect_from_a_container(self):
        """This is the kernel's limit. If it passes one day, the manual is out of date."""
        ip("addr add 10.8.0.2/24 dev e0p")
        rdma("link add peer type rxe netdev e0p")
        inside = node.in_network_of(self.start())
        self.spawn("rping", "-s", "-P", "-a", "10.8.0.2")
        wait_for(lambda: "LISTEN" in rdma("resource show cm_id"), "server", PATIENCE)
        client = ("timeout", 40, "stdbuf", "-oL", "rping", "-c", "-d", "-C", 1, "-a", "10.8.0.2")
        self.assertIn("RDMA_CM_EVENT_ESTABLISHED", run(*client).stdout)
        run(*inside, "busybox", "ping", "-c", 1, "10.8.0.2")
        events = run(*inside, *client, status=124).stdout
        self.assertIn("RDMA_CM_EVENT_ROUTE_RESOLVED", events)
        self.assertNotIn("RDMA_CM_EVENT_ESTABLISHED", events)


class Docker(EngineTest):
    def test_docker_loads_and_runs_it(self):
        daemon = self.spawn("dockerd", "--iptables=false", "--bridge=none", "--exec-opt=native.cgroupdriver=cgroupfs")
        self.addCleanup(daemon.stop)
        wait_for(lambda: "API listen on" in daemon.log() or daemon.popen.poll() is not None, "dockerd", PATIENCE, 1)
        self.assertIsNone(daemon.popen.poll(), daemon.log())
        docker = node.CACHE / "engines/usr/bin/docker"
        self.assertIn(image.NAME, run(docker, "load", "--input", image.ARCHIVE, timeout=PATIENCE).stdout)
        self.assert_answers_for_the_host(docker)

    def test_skopeo_copies_it_as_an_oci_and_as_a_docker_archive(self):
        for transport in ("oci-archive", "docker-archive"):
            run("skopeo", "copy", f"{transport}:{image.ARCHIVE}", f"dir:{self.tmp / transport}", timeout=PATIENCE)
            copied = json.loads(run("skopeo", "inspect", "--config", f"dir:{self.tmp / transport}").stdout)
            self.assertEqual(copied["config"]["Cmd"], ["rdma-mapd"])
