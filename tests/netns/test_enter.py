"""rdma-mapd --netns; and how a daemon and its clients tell namespaces apart on an old kernel."""

import os
from pathlib import Path

from support.harness import BUILD, DEFAULT_DIRECTORY, ctl_json, run, wait_for
from support.network import NetworkTest, ip, veth
from support.services import process_status

IN_POD = ("ip", "netns", "exec", "pod")
CAP_SYS_ADMIN = 1 << 21


class Enter(NetworkTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24") + "netns add pod")
        ip(veth("e0", "10.0.0.2/24") + "link set e0 mtu 1400", netns="pod")

    def test_it_serves_the_namespace_with_its_sysfs_and_drops_the_capability(self):
        mounts = Path("/proc/self/mountinfo").read_text()
        for prefix in ((), IN_POD):
            daemon = self.start_daemon("--netns", "pod", prefix=prefix)
            self.assertEqual([(each["address"], each["mtu"]) for each in daemon.call("List", target="e0")["answers"]
                              if each["address"].startswith("10.")], [("10.0.0.2", 1400)])
            sysfs = Path(f"/proc/{daemon.pid}/root/sys")
            self.assertEqual((sysfs / "class/net/e0/mtu").read_text(), "1400\n")
            self.assertTrue(os.statvfs(sysfs).f_flag & os.ST_RDONLY)
            for status in map(process_status, os.listdir(f"/proc/{daemon.pid}/task")):
                self.assertEqual(int(status["CapPrm"], 16) & CAP_SYS_ADMIN, 0)
            self.assertEqual(Path("/proc/self/mountinfo").read_text(), mounts)
            run(*IN_POD, "tee", "/sys/class/net/e0/ifalias", stdin="others can still write")
            self.assertEqual(daemon.stop(), 0)

    def test_its_directory_is_where_the_namespaces_clients_look(self):
        daemon = self.spawn(BUILD / "rdma-mapd", "--netns", "pod")
        directory = DEFAULT_DIRECTORY / "netns/pod"
        wait_for(lambda: ctl_json("status", prefix=IN_POD, status=None)["source"] == "daemon", "daemon")
        status = ctl_json("status", prefix=IN_POD)
        self.assertEqual((status["runtime_dir"], status["daemon"]["pid"]), (str(directory), daemon.pid))
        self.assertEqual(ctl_json("status", status=None)["source"], "scan")

    def test_it_never_falls_back_to_the_namespace_that_it_started_in(self):
        Path("/run/netns/stale").touch()
        without = ("setpriv", "--bounding-set=-sys_admin")
        for prefix, name, status, message in (
                ((), "other", 1, "there is no network namespace other"),
                ((), "stale", 1, "/run/netns/stale is not a network namespace"),
                ((), "..", 1, "is not a network namespace"),
                (without, "pod", 1, "entering network namespace pod needs CAP_SYS_ADMIN"),
                (self.failing("mount", "EPERM"), "pod", 1, "cannot mount the sysfs of network namespace pod"),
                (self.failing("capset", "EPERM"), "pod", 1, "cannot give up CAP_SYS_ADMIN"),
                ((), "", 2, "--netns takes a name"), ((), "/run/netns/pod", 2, "--netns takes a name")):
            with self.subTest(message):
                self.assertIn(message, run(*prefix, BUILD / "rdma-mapd", "--netns", name, "--runtime-dir",
                                           self.tmp / "run", status=status).stderr)
                self.assertFalse((self.tmp / "run").exists())

    def failing(self, call, error):
        """As the same process: strace becomes its grandchild."""
        return ("strace", "-D", "-o", "/dev/null", f"--trace={call}", f"--inject={call}:error={error}")

    def test_a_kernel_without_cookies_still_keeps_namespaces_apart(self):
        old = self.failing("getsockopt", "ENOPROTOOPT")
        self.start_daemon(directory=DEFAULT_DIRECTORY, prefix=old)
        self.start_daemon("--netns", "pod", directory=DEFAULT_DIRECTORY / "netns/pod", prefix=old)
        for prefix, directory in (((), DEFAULT_DIRECTORY), (IN_POD, DEFAULT_DIRECTORY / "netns/pod")):
            self.assertEqual(ctl_json("status", prefix=(*prefix, *old))["runtime_dir"], str(directory))
        for prefix in ((), ("unshare", "--net", *old)):
            self.assertEqual(ctl_json("status", prefix=prefix, status=None)["source"], "scan")
