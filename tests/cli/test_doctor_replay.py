"""doctor's rules work on data alone, so a recording replays listens, queue pair states and access too."""

import re
import shlex

from support.doctor import DoctorTest
from support.harness import BUILD, CTL, ROOT, ctl, ctl_json, run
from support.recorded import Recording

STRANDED = "listener-stranded"
NVMET = "nvmet-not-listening"
ON_A_BOND = ("--ignore", "bond-across-cards")
RPING = {"pid": 4711, "command": "rping", "netns": "ours"}


def failed_over() -> Recording:
    """10.1.0.2 is active on mlx5_1, and mlx5_0 is the backup."""
    return Recording("bond-across-cards")


def soft_roce(**port) -> Recording:
    host = Recording("missed-mac-change")
    host.host["has_qp_states"] = True
    host.device("mlx5_0")["soft_roce"] = True
    host.port("mlx5_0").update(port)
    return host.rename("mlx5_0", "rxe0")


class Replay(DoctorTest):
    def skipped(self, host: Recording) -> list[str]:
        return ctl_json(*self.replay(host), "doctor", status=None)["skipped"]

    def test_a_stranded_listener(self):
        host = failed_over().add_listen("mlx5_1", "10.1.0.2", 7000, **RPING)
        self.quiet(host, *ON_A_BOND)
        self.assertNotIn(STRANDED, self.skipped(host))
        finding = self.only(host.add_listen("mlx5_0", "10.1.0.2", 7174, **RPING), STRANDED, *ON_A_BOND)
        self.assertEqual((finding["subjects"], finding["severity"]), (["10.1.0.2:7174"], "error"))
        self.assertRegex(finding["evidence"], r"belongs to mlx5_1:1.*rping \(pid 4711\) is still on mlx5_0:1")

    def test_a_stranded_listener_of_the_kernel(self):
        host = failed_over().add_listen("mlx5_0", "10.1.0.2", 4420, command="nvmet_rdma", kernel=True)
        self.assertIn("nvmet-follow", self.only(host, STRANDED, *ON_A_BOND)["fix"])

    def test_listens_that_are_missing_or_incomplete_are_skipped(self):
        self.assertIn(STRANDED, self.skipped(failed_over()))
        host = failed_over().add_listen("mlx5_0", "10.1.0.2", 7174, **RPING)
        del host.device("mlx5_1")["has_listens"]
        self.assertIn(STRANDED, self.skipped(host))
        self.only(host, STRANDED, *ON_A_BOND)

    def test_a_listen_that_may_be_another_namespaces_is_skipped(self):
        host = failed_over().add_entries("mlx5_0", "10.1.0.2", "net1", 77).add_listen("mlx5_0", "10.1.0.2", 7174)
        self.quiet(host, *ON_A_BOND)
        self.assertIn(STRANDED, self.skipped(host))

    def test_a_listen_on_a_port_that_does_not_exist_is_refused(self):
        host = failed_over().add_listen("mlx5_0", "10.1.0.2", 7174, port=2)
        self.assertIn("mlx5_0 has a listen on port 2", ctl(*self.replay(host), "doctor", status=2).stderr)

    def test_a_failed_gsi_queue_pair(self):
        finding = self.only(soft_roce(gsi_state="err"), "gsi-failed")
        self.assertEqual((finding["subject"], finding["commands"]),
                         ("rxe0:1", ["rdma link del rxe0", "rdma link add rxe0 type rxe netdev ens1"]))
        unmarked = soft_roce(gsi_state="err")
        del unmarked.device("rxe0")["soft_roce"]
        self.only(unmarked, "gsi-failed")
        self.quiet(soft_roce(gsi_state="rts"))
        self.assertNotIn("gsi-failed", self.skipped(soft_roce(gsi_state="rts")))

    def test_a_missing_gsi_queue_pair(self):
        finding = self.only(soft_roce(gsi_state="missing"), "gsi-failed")
        self.assertEqual((finding["subject"], finding["commands"]), ("rxe0:1", []))
        self.assertIn("moves to another network namespace", finding["evidence"])

    def test_an_unknown_gsi_state_is_skipped(self):
        self.assertIn("gsi-failed", self.skipped(soft_roce()))
        host = Recording("missed-mac-change")
        del host.device("mlx5_0")["pci"]
        self.assertIn("gsi-failed", self.skipped(host))
        host.host["has_qp_states"] = True
        self.assertNotIn("gsi-failed", self.skipped(host))

    def test_no_access_to_rdma_cm(self):
        host = Recording("missed-mac-change")
        self.assertIn("no-rdma-cm", self.skipped(host))
        host.host["rdma_cm_tried"] = True
        self.assertNotIn("no-rdma-cm", self.skipped(host))
        self.quiet(host)
        host.host["rdma_cm_error"] = "Permission denied"
        self.assertEqual(self.only(host, "no-rdma-cm")["commands"], ["chmod a+rw /dev/infiniband/rdma_cm"])

    def test_check_reports_no_rdma_cm_even_if_no_rail_has_an_address(self):
        host = Recording("ib-and-roce")
        host.host.update(rdma_cm_tried=True, rdma_cm_error="No such file or directory")
        self.assertIn("no-rdma-cm", ctl("--replay", host.save(self.tmp / "host.json"), "check", status=1).stdout)

    def test_a_static_recorder_says_whether_programs_have_libibverbs(self):
        host = Recording("gpu-node-a")
        self.assertNotIn("no-libibverbs", self.skipped(host))
        host.host["own_providers"] = True
        self.assertIn("no-libibverbs", self.skipped(host))
        for device in host.host["devices"]:
            device["library"] = "found"
        self.assertNotIn("no-libibverbs", self.skipped(host))
        host.device("mlx5_6").update(library="missing", library_why="It is gone.")
        self.assertEqual(self.only(host, "no-libibverbs")["subjects"], ["mlx5_6"])
        self.assertIn("(no-libibverbs)", ctl(*self.replay(host), "exec", "nccl", "--", "true", status=125).stderr)
        ctl(*self.replay(host), "exec", "nccl", "rail0", "--", "true")
        host.host["rails_use"] = "rail0"
        self.assertIn("no-libibverbs", self.notes(host))

    def test_recording_a_replay_keeps_these_parts(self):
        host = soft_roce(gsi_state="err").add_listen("rxe0", "fe80::1", 7174, scope=2, **RPING)
        host.add_listen("rxe0", "10.6.0.1", 4420, command="nvmet_rdma", kernel=True)
        host.host.update(rdma_cm_tried=True, rdma_cm_error="Permission denied", own_providers=True)
        again = ctl_json(*self.replay(host), "record")
        for key in ("has_qp_states", "rdma_cm_tried", "rdma_cm_error", "own_providers"):
            self.assertEqual(again[key], host.host[key])
        device, = again["devices"]
        self.assertEqual((device["soft_roce"], device["has_listens"], device["ports"][0]["gsi_state"]),
                         (True, True, "err"))
        self.assertEqual(device["listens"], host.device("rxe0")["listens"])


class Nvmet(DoctorTest):
    def told(self, host: Recording) -> tuple[str, str, str]:
        finding = self.only(host, NVMET, *ON_A_BOND)
        return finding["severity"], finding["subject"], finding["evidence"]

    def test_ports_that_serve(self):
        self.quiet(failed_over().add_nvmet_port("10.1.0.2", "mlx5_1").add_nvmet_port("0.0.0.0", "mlx5_0", "mlx5_1"),
                   *ON_A_BOND)

    def test_each_fault(self):
        for port, severity, words in ((("10.1.0.2",), "error", "has no listener"),
                                      (("10.1.0.9",), "error", "does not have its address"),
                                      (("10.1.0.9", "mlx5_1"), "error", "does not have its address"),
                                      (("0.0.0.0", "mlx5_0"), "error", "no listener on mlx5_1")):
            told = self.told(failed_over().add_nvmet_port(*port))
            self.assertEqual(told[:2], (severity, f"{port[0]}:4420"))
            self.assertIn(words, told[2])

    def test_an_empty_port_matters_only_if_there_is_something_to_serve(self):
        host = failed_over().add_nvmet_port("10.1.0.2", subsystems=0)
        self.assertEqual(self.told(host)[:2], ("warning", "10.1.0.2:4420"))
        host.host["nvmet"]["subsystems"] = 0
        self.quiet(host, *ON_A_BOND)

    def test_a_restart_is_offered_only_where_it_can_help(self):
        for address, command in (("10.1.0.2", "if systemctl is-failed nvmet; then systemctl restart nvmet; fi"),
                                 ("10.1.0.9", "rdma-mapctl explain 10.1.0.9")):
            host = failed_over().add_nvmet_port(address, subsystems=0)
            host.host["nvmet"]["is_saved"] = True
            self.assertEqual(self.only(host, NVMET, *ON_A_BOND)["commands"], [command])

    def test_a_link_local_port_is_explained_on_its_own_netdev(self):
        host = Recording("gpu-node-a").add_address("rail0", "fe80::9/64", "mlx5_0")
        host.add_nvmet_port("fe80::9", subsystems=0).host["nvmet"]["ports"][0]["scope"] = host.link("rail1")["ifindex"]
        command, = self.only(host, NVMET)["commands"]
        self.assertEqual(shlex.split(command), ["rdma-mapctl", "explain", "fe80::9%rail1"])
        # Without the scope, explain finds the address on rail0 and sees nothing wrong.
        ctl(*self.replay(host), "explain", "fe80::9", status=0)
        ctl(*self.replay(host), *shlex.split(command)[1:], status=1)

    def test_a_stranded_listener_is_reported_once(self):
        host = failed_over().add_listen("mlx5_0", "10.1.0.2", 4420, command="nvmet_rdma", kernel=True)
        self.only(host.add_nvmet_port("10.1.0.2", "mlx5_0"), STRANDED, *ON_A_BOND)

    def test_excluded_devices_are_no_fault(self):
        (config := self.tmp / "rdma-mapd.conf").write_text("exclude-devices = mlx5_*\n")
        host = failed_over().add_nvmet_port("10.1.0.2", "mlx5_1").add_nvmet_port("0.0.0.0", "mlx5_0", "mlx5_1")
        ids = [each["id"] for each in self.findings(host, RDMAMAP_CONFIG=str(config))]
        self.assertEqual(ids, ["no-rdma-device"])

    def test_it_is_skipped_unless_the_recording_has_the_target(self):
        self.assertIn(NVMET, ctl_json(*self.replay(failed_over()), "doctor", status=None)["skipped"])
        host = failed_over().add_nvmet_port("10.1.0.2", "mlx5_1")
        self.assertNotIn(NVMET, ctl_json(*self.replay(host), "doctor", status=None)["skipped"])
        self.assertEqual(ctl_json(*self.replay(host), "record")["nvmet"], host.host["nvmet"])


class Purity(DoctorTest):
    # The functions of libc that do no I/O, and what the compiler, a sanitizer or coverage adds.
    COMPUTES = re.compile(r"(__)?(str|mem|v?snprintf|[cm]alloc|free|bsearch|bcmp).*"
                          r"|_(_stack_chk|_[a-z]*san|_sanitizer|_gcov|_llvm|_assert|GLOBAL_OFFSET).*")

    def test_no_rule_uses_code_that_asks_the_kernel(self):
        """A rule may use an object of kernel/ or scan/ only if that object does nothing but compute."""
        def symbols(*patterns):
            names = [BUILD / "obj" / path.relative_to(ROOT).with_suffix(".o") for pattern in patterns
                     for path in (ROOT / "src").glob(pattern)]
            return [line.split()[:3] for line in run("nm", "-APg", *names).stdout.splitlines()]

        below = symbols("kernel/*.c", "scan/*.c")
        impure = {name for name, symbol, kind in below if kind == "U" and not self.COMPUTES.fullmatch(symbol)}
        forbidden = {symbol for name, symbol, kind in below if name in impure and kind not in "Uw"}
        forbidden |= {"open", "open64", "openat", "fopen", "fopen64", "opendir", "access", "stat", "readlink",
                      "socket", "ioctl", "syscall", "getenv", "environ", "getrlimit", "linkage_licences"}
        self.assertLessEqual({"resources_read", "sysfs_read", "ucma_open", "scan_activity"}, forbidden)
        rules = symbols("doctor/*.c", "diag/finding.c", "diag/fix.c", "diag/verdict.c")
        self.assertIn("doctor_run", [symbol for _, symbol, _ in rules])
        self.assertEqual([(name, symbol) for name, symbol, _ in rules if symbol in forbidden], [])

    def test_a_replay_asks_the_kernel_nothing_that_show_does_not(self):
        """This covers what the rules reach indirectly."""
        host = soft_roce(gsi_state="err").add_listen("rxe0", "10.6.0.1", 7174, **RPING)

        def asked(command):
            trace = self.tmp / "trace"
            run("strace", "-f", "-o", trace, "-e", "trace=%file,%network", CTL, *self.replay(host), command,
                env={"ASAN_OPTIONS": "detect_leaks=0"}, status=None)
            self.assertIn("host.json", trace.read_text())
            return set(re.findall(r'"/(?:sys|dev|proc/sys|proc/net)/[^"]*"|socket\(\w+', trace.read_text()))

        self.assertEqual(asked("doctor") - asked("show"), set())
