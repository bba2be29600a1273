"""A Kubernetes cluster of one node, the guest: etcd, the API server, the controllers, the scheduler,
containerd and the kubelet."""

import json
import secrets
import shutil
import ssl
import sys
import urllib.request
from pathlib import Path
from typing import Any, Callable, Optional, TypeVar

import node
from support.harness import Process, run, wait_for
from support.network import ip, veth

HERE = Path(__file__).resolve().parent
BIN = node.CACHE / "kubernetes/bin"
STATE = Path("/var/lib/cluster")
SERVER = "https://127.0.0.1:6443"
ADDRESS = "10.1.0.1"
PAUSE = "localhost/pause:1"
KUBECONFIG = f"--kubeconfig={STATE}/kubeconfig"

CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE}"
disable_apparmor = true
cni.bin_dir = "{node.PLUGINS}"
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock", "cgroupDriver": "cgroupfs",
    "enableServer": False, "makeIPTablesUtilChains": False, "resolvConf": "",
    "authentication": {"webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"},
    "localStorageCapacityIsolation": False, "evictionHard": {"memory.available": "1Mi"},
    "runtimeRequestTimeout": "10m",
}

T = TypeVar("T")


def yield_to_pods() -> None:
    """In the root cgroup, each thread of the control plane would outweigh all pods together."""
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu")
    (system := Path("/sys/fs/cgroup/system")).mkdir()
    (system / "cpu.weight").write_text("30")
    (system / "cgroup.procs").write_text("0")


class Cluster:
    def __init__(self) -> None:
        self.processes: dict[str, Process] = {}
        self.token = secrets.token_hex()

    def start(self, *images: Path) -> None:
        """One of the images must be PAUSE."""
        STATE.mkdir()
        yield_to_pods()
        ip(veth("front", f"{ADDRESS}/24") + "route add default via 10.1.0.254")
        self.start_api_server()
        self.start_containerd(images)
        self.wait(self.api_is_ready, "API server")
        alone = (KUBECONFIG, "--leader-elect=false", "--secure-port=0")
        self.spawn(BIN / "kube-controller-manager", *alone, "--controllers=daemonset,job,serviceaccount")
        self.spawn(BIN / "kube-scheduler", *alone)
        (STATE / "kubelet").write_text(json.dumps(KUBELET))
        self.spawn(BIN / "kubelet", KUBECONFIG, f"--config={STATE}/kubelet", "--hostname-override=node",
                   f"--node-ip={ADDRESS}")
        self.wait(lambda: self.request("/api/v1/nodes")["items"], "node")
        self.spawn(sys.executable, HERE / "device_plugin.py")
        self.wait(lambda: self.request("/api/v1/nodes/node")["status"]["allocatable"].get("rdma/rails"), "devices")

    def start_api_server(self) -> None:
        self.spawn(BIN / "etcd", f"--data-dir={STATE}/etcd")
        run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", STATE / "key")
        (STATE / "tokens").write_text(f"{self.token},admin,1,system:masters\n")
        (STATE / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": SERVER,
                                                     "certificate-authority": f"{STATE}/apiserver.crt"}}],
            "users": [{"name": "lab", "user": {"token": self.token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}]}))
        # No controller runs that would take a new node's taint away. No pod may be privileged.
        self.spawn(BIN / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={STATE}",
                   "--bind-address=127.0.0.1", f"--advertise-address={ADDRESS}", f"--token-auth-file={STATE}/tokens",
                   f"--service-account-key-file={STATE}/key", f"--service-account-signing-key-file={STATE}/key",
                   "--service-account-issuer=https://lab.invalid", "--service-cluster-ip-range=10.96.0.0/24",
                   "--disable-admission-plugins=TaintNodesByCondition", "--allow-privileged=false",
                   "--enable-priority-and-fairness=false")

    def start_containerd(self, images: tuple[Path, ...]) -> None:
        shutil.copy(HERE / "attach_networks.py", node.PLUGINS / "attach-networks")
        node.write_network("pods", {
            "type": "attach-networks", "capabilities": {"io.kubernetes.cri.pod-annotations": True},
            "networks": {"default": {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24",
                                                             "routes": [{"dst": "0.0.0.0/0"}]}},
                         **{f"rail{rail}": node.macvlan(rail) for rail in node.RAILS}}})
        (STATE / "containerd").write_text(CONTAINERD)
        self.spawn("containerd", f"--config={STATE}/containerd")
        self.wait(lambda: "successfully booted" in self.processes["containerd"].log(), "containerd")
        for image in images:
            run("ctr", "--namespace=k8s.io", "images", "import", image, timeout=node.PATIENCE)

    def spawn(self, *command: Any) -> None:
        self.processes[Path(command[0]).name] = Process(*command)

    def stop(self) -> None:
        """The logs stay in $LAB_OUT. The containers end with the guest."""
        for name, process in self.processes.items():
            Path(f"/lab/{name}.log").write_text(process.log())
            process.close()

    def wait(self, condition: Callable[[], T], what: str) -> T:
        def checked() -> T:
            for name, process in self.processes.items():
                assert process.popen.poll() is None, f"{name} has ended:\n{process.log()[-3000:]}"
            return condition()

        return wait_for(checked, what, node.PATIENCE, pause=2)

    def fetch(self, path: str, method: str = "GET") -> bytes:
        request = urllib.request.Request(SERVER + path, method=method,
                                         headers={"Authorization": f"Bearer {self.token}"})
        trust = ssl.create_default_context(cafile=STATE / "apiserver.crt")
        with urllib.request.urlopen(request, timeout=node.PATIENCE, context=trust) as reply:
            return reply.read()

    def request(self, path: str, method: str = "GET") -> Any:
        """Polling with kubectl would take seconds each time."""
        return json.loads(self.fetch(path, method))

    def api_is_ready(self) -> bool:
        try:
            return self.fetch("/readyz") == b"ok"
        except OSError:
            return False

    def kubectl(self, *arguments: Any, stdin: str = "") -> None:
        done = run(BIN / "kubectl", KUBECONFIG, "--warnings-as-errors", *arguments, stdin=stdin, timeout=node.PATIENCE)
        assert not done.stderr, done.stderr

    def pods(self, namespace: str) -> list["Pod"]:
        return [Pod(item) for item in self.request(f"/api/v1/namespaces/{namespace}/pods")["items"]]

    def wait_pod(self, namespace: str, condition: Callable[["Pod"], Any], what: str) -> "Pod":
        try:
            return self.wait(lambda: next(filter(condition, self.pods(namespace)), None), what)
        except AssertionError as fault:
            events = self.request(f"/api/v1/namespaces/{namespace}/events")["items"]
            raise AssertionError("\n".join([str(fault), *(event["message"] for event in events),
                                            *(json.dumps(pod.status) for pod in self.pods(namespace))])) from None

    def failed_probes(self, pod: "Pod") -> str:
        events = self.request(f"/api/v1/namespaces/{pod.namespace}/events?fieldSelector=reason=Unhealthy,"
                              f"involvedObject.uid={pod.uid}")
        return "\n".join(event["message"] for event in events["items"])


class Pod:
    """A pod, as the API server described it at one moment."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.namespace, self.name, self.uid = (document["metadata"][key] for key in ("namespace", "name", "uid"))
        self.status = document["status"]
        self.ready = "deletionTimestamp" not in document["metadata"] and any(
            (each["type"], each["status"]) == ("Ready", "True") for each in self.status.get("conditions", []))

    def container(self, name: str) -> dict[str, Any]:
        statuses = self.status.get("initContainerStatuses", []) + self.status.get("containerStatuses", [])
        return next((each for each in statuses if each["name"] == name), {"state": {}, "lastState": {}})

    def runs(self, name: str) -> bool:
        return "running" in self.container(name)["state"]

    def restarts(self, name: str) -> int:
        return self.container(name).get("restartCount", 0)

    def ending(self, name: str) -> Optional[dict[str, Any]]:
        """How the container last ended."""
        container = self.container(name)
        return container["state"].get("terminated") or container["lastState"].get("terminated")

    def pid(self, name: str) -> int:
        identifier = self.container(name)["containerID"].removeprefix("containerd://")
        return int(Path(f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{identifier}/init.pid").read_text())

    def log(self, name: str) -> list[str]:
        path = Path(f"/var/log/pods/{self.namespace}_{self.name}_{self.uid}/{name}/{self.restarts(name)}.log")
        return [line.split(" ", 3)[-1] for line in path.read_text().splitlines()]
