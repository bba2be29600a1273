"""What people type: targets with ports, lists, a missing command, slips, and Windows' line ends."""

import json
import re
import signal

from support.harness import CTL, HOSTS, Varlink, command_names, ctl, ctl_json, run
from support.recorded import RecordedTest, Recording

ROCE = ("--replay", HOSTS / "mlx5-roce.json")
GPUS = ("--replay", HOSTS / "gpu-node-a.json")

SPELLINGS = {
    "10.0.0.2": ["10.0.0.2:4420", "[10.0.0.2]:4420", "[::ffff:10.0.0.2]:1", "10.0.0.2\r", " 10.0.0.2 ", "ens1f0:1\r"],
    "fd00:100::1": ["[fd00:100::1]:4420", "[fd00:100::1]", "[fd00:100::1]:65535\r", "fd00:100::/64\r"],
    "fe80::77": ["[fe80::77%ens1f1]:4420", "fe80::77%ens1f1\r"],
    "10.0.1.1": ["mlx5_1/1", "mlx5_1/1\r", "mlx5_1\r", "ens1f1\r", "02:00:00:00:09:04\r", "10.0.1.7/24"],
}
NO_TARGETS = [
    ("10.0.0.1:65536", "up to 65535"), ("10.0.0.1:", "up to 65535"), ("10.0.0.1:nvme", "up to 65535"),
    ("fd00:100::1:44200", "[fd00::1]:4420"), ("[fd00:100::1]4420", "up to 65535"), ("[fd00:100::1", "not a valid"),
    ("[ens1f0]", "not a valid"), ("10.0.1:4420", "not a valid"), ("10.0.0.x", "not a valid"),
    ("mlx5_0:", "not a valid"), (":1", "not a valid"), ("a\x1bb", r"a\x1bb"), ("x" * 64, "not a valid"),
    ("mlx5_0/0", "numbered from 1"), ("mlx5_0/", "not a subnet"), ("mlx5_0/1/2", "not a subnet"),
    ("l0.0.0.0/24", "not a subnet"), ("l0.0.0.0/1", "not a subnet"), ("foo/24", "not a subnet"),
    ("10/8", "not a subnet"), ("ens1f0/24", "is a netdev"), ("", "empty"), ("\r", "empty"), (",", "empty member"),
    ("ens1f0,", "empty member"), ("ens1f0,,ens1f1", "empty member"), ("ens1f0,10.0.0.256", "10.0.0.256"),
]
SLIPS = [
    ("lokup 10.0.0.1", "lookup"), ("LOOKUP 10.0.0.1", "lookup"), ("shwo", "show"), ("sh0w", "show"),
    ("doc", "doctor"), ("hlep", "help"), ("help pign", "ping"), ("lookup lo --jsno", "--json"), ("-json", "--json"),
    ("lookup --gid_type=ib", "--gid-type"), ("wait lo --timout 1", "--timeout"), ("--breif", "--brief"),
    ("-o gid-indx", "gid_index"), ("-o device -o rate", "rate_mbps"), ("route :: -o gatewy", "gateway"),
    ("users -o comand", "command"), ("ping :: -o casue", "cause"), ("env ncll", "nccl"), ("env ucx,nvshm", "nvshmem"),
    ("env xccl", "nccl or rccl"), ("doctor --ignore port-dwn", "port-down"), ("compat show_gid", "show_gids"),
    ("mcast sned 239.1.1.1", "send"), ("mcast receive 239.1.1.1", "recv"),
]


def lines(*arguments, **options):
    return ctl(*arguments, **options).stdout.splitlines()


def addresses(*arguments, host=ROCE, **options):
    return lines(*host, *arguments, "-o", "address", **options)


class Targets(RecordedTest):
    def test_each_spelling_has_its_answer_in_each_command_and_on_the_socket(self):
        daemon = self.start_daemon(*ROCE)
        for address, targets in SPELLINGS.items():
            for target in targets:
                with self.subTest(target):
                    for command in ((), ("lookup",), ("wait",), ("show",)):
                        self.assertEqual(addresses(*command, target)[0], address)
                    self.assertEqual(addresses("watch", target)[1], f"present {address}")
                    self.assertEqual(ctl_json(*ROCE, "explain", target)["answer"]["address"], address)
                    self.assertEqual(daemon.best(target, "address"), (address,))
        self.assertEqual(lines(*ROCE, "env", "perftest", "10.0.0.2:4420\r"),
                         lines(*ROCE, "env", "perftest", "10.0.0.2"))

    def test_text_that_can_be_no_target(self):
        for target, cause in NO_TARGETS:
            for command in (("lookup",), ("show",), ("wait",), ("watch",), ("explain",), ("env", "nccl")):
                with self.subTest(target, command=command):
                    done = ctl(*ROCE, *command, target, status=2)
                    self.assertIn(cause, done.stderr)
                    self.assertEqual(done.stdout, "")
        self.assertIn("longer than 511", ctl(*ROCE, "lookup", "ens1f0," * 80 + "lo", status=2).stderr)

    def test_nothing_is_guessed(self):
        for target, reason in (("fd00:100::1:4420", "not-local"), ("mlx5_0/2", "not-found"), ("mlx5_9/1", "not-found"),
                               ("ens1f0:4420", "not-found"), ("fe80::77%ens1f1:4420", "not-found"),
                               ("localhost", "not-found"), ("ENS1F0", "not-found")):
            report = ctl_json(*ROCE, "lookup", target, status=1)
            self.assertEqual((report["answers"], report["reason"]), ([], reason), target)

    def test_a_name_that_the_host_has_stands_as_it_is(self):
        for name in ("10.0.1.1:1", "[10.0.1.1]", "ens1f1,eno1", "ens1f1\r"):
            host = self.replay(Recording("mlx5-roce").rename("ens1f0:1", name))
            self.assertEqual(addresses("lookup", name, host=host), ["10.0.0.2"], name)
            self.assertEqual(addresses("lookup", "--label", name, host=host), ["10.0.0.2"], name)
        for name in ("mlx5_1/1", "mlx5_1:1", "mlx5_1\r", "mlx5_1,x"):
            host = self.replay(Recording("mlx5-roce").rename("mlx5_0", name))
            for question in ((name,), (f"{name}/1",), ("--device", name)):
                self.assertEqual(addresses("lookup", *question, host=host), ["10.0.0.1"], question)

    def test_a_netdev_with_a_comma(self):
        host = self.replay(Recording("mlx5-roce").rename("ens1f1", "ens1f0,eno1"))
        for question in (("ens1f0,eno1",), ("ens1f0,eno1\r",), ("--netdev", "ens1f0,eno1")):
            self.assertEqual(addresses("lookup", *question, host=host), ["10.0.1.1"])
        self.assertEqual(addresses("lookup", "[fe80::77%ens1f0,eno1]:1", host=host), ["fe80::77"])
        self.assertIn("ens1f0,eno1 is one name", ctl(*host, "lookup", "mlx5_0,ens1f0,eno1", status=2).stderr)

    def test_a_port_with_a_slash_wherever_a_device_is_taken(self):
        two = ("--replay", HOSTS / "mlx4.json")
        self.assertEqual(addresses("lookup", "--device", "mlx4_0/2", host=two), ["10.3.1.1"])
        self.assertEqual(addresses("lookup", "mlx4_0", "--exclude", "mlx4_0/1", host=two), ["10.3.1.1"])
        listed = lines(*two, "compat", "show_gids", "mlx4_0/2")[2:-1]
        self.assertEqual({tuple(line.split()[:2]) for line in listed}, {("mlx4_0", "2")})

    def test_a_group_and_its_source_with_ports(self):
        self.assertEqual(ctl_json(*ROCE, "mcast", "239.1.2.3:5000", "--from", "10.0.1.1:5000"),
                         ctl_json(*ROCE, "mcast", "239.1.2.3", "--from", "10.0.1.1"))
        self.assertIn("not a list", ctl(*ROCE, "mcast", "239.1.2.3,239.1.2.4", "--from", "10.0.1.1", status=2).stderr)


class Lists(RecordedTest):
    def test_each_member_has_its_line_in_the_order_given(self):
        for command in ((), ("lookup",), ("wait",)):
            self.assertEqual(addresses(*command, "mlx5_1/1, 10.0.0.2:4420,fd00:100::1,mlx5_1\r"),
                             ["10.0.1.1", "10.0.0.2", "fd00:100::1", "10.0.1.1"])

    def test_a_member_without_an_answer_keeps_its_line_and_fails_the_whole(self):
        for command in ("lookup", "wait"):
            done = ctl(*ROCE, command, "10.0.0.1,10.9.9.9,192.0.2.10,10.0.1.1", "-o", "device,gid_index", status=1)
            self.assertEqual(done.stdout, "mlx5_0 3\n- -\n- -\nmlx5_1 5\n")
            self.assertRegex(done.stderr, r"10\.9\.9\.9: .*\(not-local\)")
        report = ctl_json(*ROCE, "lookup", "eth9,10.0.1.1", status=1)
        self.assertEqual(([each["address"] for each in report["answers"]], report["reason"]),
                         (["10.0.1.1"], "not-found"))
        down = self.replay(Recording("mlx5-roce").unplug("ens1f1", "mlx5_1"))
        self.assertEqual(lines(*down, "lookup", "mlx5_0,mlx5_1", "-o", "state", status=1), ["active", "down"])
        self.assertEqual(ctl(*down, "env", "nccl", "mlx5_0,mlx5_1", status=1).stdout.count("NCCL_IB_HCA"), 0)

    def test_a_listing_has_each_answer_once(self):
        expected = addresses("show", "10.0.0.2") + [each for each in addresses("show", "ens1f0") if each != "10.0.0.2"]
        self.assertEqual(addresses("show", "10.0.0.2,ens1f0"), expected)
        self.assertEqual(addresses("lookup", "--all", "10.0.0.2,ens1f0,ens1f0"), expected)

    def test_rails_are_counted_and_chosen_among_all_members(self):
        self.assertEqual(addresses("lookup", "rail0,rail5,rail7", "--gpu", 5, host=GPUS), ["10.8.5.1"])
        self.assertEqual(addresses("lookup", "rail0,rail1", "--expect", 2, host=GPUS), ["10.8.0.1", "10.8.1.1"])
        self.assertIn("too-few-ports", ctl(*GPUS, "lookup", "rail0,mlx5_0", "--expect", 2, status=1).stderr)

    def test_env_takes_the_list_that_it_prints(self):
        settings = ctl_json(*GPUS, "env", "nccl", "rail0", "rail2", "rail7")["settings"]
        self.assertEqual(settings["NCCL_IB_HCA"], "=mlx5_0:1,mlx5_6:1,mlx5_11:1")
        for question in ((settings["NCCL_IB_HCA"][1:],), ("rail0,rail2", "rail7"), ("--netdev", "rail0,rail2,rail7")):
            self.assertEqual(ctl_json(*GPUS, "env", "nccl", *question)["settings"], settings)

    def test_a_filter_stands_for_any_of_its_names_and_misses_none(self):
        for option, names, absent in (("--device", "mlx5_6/1,mlx5_1", "mlx5_6:2"),
                                      ("--netdev", "rail2, rail1\r", "rail9"), ("--label", "rail2,rail1", "rail1:1")):
            self.assertEqual(addresses("lookup", "--all", "-4", "--gid-type", "roce-v2", option, names, host=GPUS),
                             ["10.8.1.1", "10.8.2.1"])
            self.assertEqual(ctl_json(*GPUS, "lookup", option, f"{absent},{names}", status=1)["reason"], "not-found")
            self.assertIn("empty member", ctl(*GPUS, "show", option, f"{names},", status=2).stderr)

    def test_a_dead_port_is_not_lost_among_live_ones(self):
        down = self.replay(Recording("mlx5-roce").unplug("ens1f1", "mlx5_1"))
        for option, names in (("--device", "mlx5_0,mlx5_1"), ("--netdev", "ens1f0,ens1f1"),
                              ("--netdev", "ens1f0,eno1")):
            for command in (("lookup",), ("wait",), ("env", "nccl")):
                self.assertRegex(ctl(*down, *command, option, names, status=1).stderr, "ens1f1|mlx5_1|eno1")
        self.assertEqual(addresses("lookup", "10.0.0.1", "--device", "mlx5_0,mlx5_1", host=down), ["10.0.0.1"])
        for question in (("10.0.0.0/23",), ("--transport", "roce", "-4")):
            self.assertIn("mlx5_1:1 (no-carrier)", ctl(*down, "env", "nccl", *question, status=1).stderr)

    def test_nor_is_a_port_without_its_address_or_an_address_without_its_port(self):
        bare = self.replay(Recording("gpu-node-a").remove_address("10.8.1.1"))
        for question in (("env", "nccl", "--device", "mlx5_0,mlx5_1"), ("env", "nccl", "--netdev", "rail0,rail1"),
                         ("wait", "--device", "mlx5_0,mlx5_1", "-4")):
            self.assertRegex(ctl(*bare, *question, status=1).stderr, "mlx5_1")
        self.assertIn("mlx5_1:1 (link-local-only)", ctl(*bare, "env", "nccl", "--transport", "roce", status=1).stderr)
        no_gid = self.replay(Recording("gpu-node-a").remove_entries("10.8.1.1"))
        self.assertIn("mlx5_1:1 (no-gid)", ctl(*no_gid, "env", "nccl", "10.8.0.0/16", status=1).stderr)
        self.assertEqual(ctl_json(*GPUS, "env", "nccl", "0.0.0.0/0")["left_out"],
                         ["Skipped 192.0.2.21 on eno1, because no RDMA port has that address. "
                          "For the cause, run: rdma-mapctl show"])

    def test_explain_takes_one_after_the_other(self):
        first, second = (ctl(*ROCE, "explain", each, status=None).stdout for each in ("192.0.2.10", "10.0.0.1"))
        self.assertEqual(ctl(*ROCE, "explain", "192.0.2.10,10.0.0.1", status=1).stdout,
                         f"192.0.2.10:\n{first}\n10.0.0.1:\n{second}")
        self.assertIn("one target", ctl(*ROCE, "explain", "--json", "lo,eno1", status=2).stderr)

    def test_a_command_follows_one_target(self):
        for targets in ("ens1f0,ens1f1", "yet0,yet1"):
            done = ctl(*ROCE, "watch", targets, "--", "echo", "ran", status=2)
            self.assertEqual((done.stdout, "not a list" in done.stderr), ("", True))

    def test_the_socket_and_watchers(self):
        (config := self.tmp / "conf").write_text("exclude-devices = mlx5_6\n")
        daemon = self.start_daemon(*GPUS, "--config", config)
        reply = daemon.call("Lookup", target="rail1,10.8.2.1,rail0")
        self.assertEqual(([each["device"] for each in reply["answers"]], reply["reason"]),
                         (["mlx5_1", "mlx5_0"], "excluded"))
        self.assertEqual(len(daemon.call("Lookup", target=",".join(["10.8.0.1:4420"] * 30))["answers"]), 30)
        with Varlink(daemon.directory) as socket:
            socket.send("Route", peer="node2")
            self.assertEqual(socket.receive()["error"], "org.varlink.service.InvalidParameter")
        ask = (CTL, "--runtime-dir", daemon.directory)
        waiter = self.spawn(*ask, "wait", "10.8.0.1,10.8.2.1", "-o", "device")
        watcher = self.spawn(*ask, "watch", "10.8.0.1,10.8.1.1", "--gid-type", "roce-v2", "-o", "device")
        self.assertEqual([watcher.line() for _ in range(3)], ["state", "present mlx5_0", "present mlx5_1"])
        config.write_text("exclude-devices = mlx5_1 mlx5_7\n")
        daemon.popen.send_signal(signal.SIGHUP)
        self.assertEqual(watcher.line(), "removed mlx5_1")
        self.assertEqual((waiter.line(), waiter.line(), waiter.wait()), ("mlx5_0", "mlx5_6", 0))


class Words(RecordedTest):
    def test_a_target_alone_is_looked_up(self):
        self.assertEqual(lines(*ROCE, "10.0.0.1", "--all"), lines(*ROCE, "lookup", "10.0.0.1", "--all"))
        self.assertEqual(ctl_json(*ROCE, "eth9", status=1)["reason"], "not-found")
        host = self.replay(Recording("mlx5-roce").rename("ens1f0", "storage").rename("ens1f1", "en0")
                           .rename("eno1", "sho"))
        self.assertEqual(addresses("storage", host=host) + addresses("en0", host=host), ["10.0.0.1", "10.0.1.1"])
        self.assertIn("Did you mean show?", ctl(*host, "sho", status=2).stderr)
        for arguments in (("backup",), ("backup", "10.0.0.1"), ("backup", "--help"), ("help", "backup"), ("",)):
            self.assertRegex(ctl(*host, *arguments, status=2).stderr, r'unknown command "(backup)?"\. See')

    def test_help_is_a_word_too(self):
        self.assertEqual(lines("help"), lines("--help"))
        self.assertEqual(lines("help", "lookup"), lines("lookup", "--help"))
        self.assertEqual(ctl_json(*ROCE, "lookup", "help", status=1)["reason"], "not-found")

    def test_help_offers_no_option_that_the_command_refuses(self):
        for command, refused in (("share", ["--direct", "--replay"]), ("users", ["--replay"]), ("ping", ["--replay"]),
                                 ("listeners", ["--replay"]), ("route", ["--replay"]),
                                 ("compare", ["--runtime-dir", "--direct", "--replay"])):
            offered = ctl("help", command).stdout
            self.assertEqual([name for name in refused if name in offered], [])
            for name in refused:
                value = () if name == "--direct" else ("x",)
                self.assertIn(f"{command} does not take {name}, because ",
                              ctl(command, name, *value, status=125 if command == "share" else 2).stderr)

    def test_every_option_in_a_commands_help_is_taken(self):
        for command in command_names():
            for name, value in re.findall(r"(?m)^  (-[\w-]+)( [A-Z])?", ctl("help", command).stdout):
                with self.subTest(command, option=name):
                    # Another command's option ends the run, after the one before it has been checked.
                    rival = "--idle=1" if command != "ping" else "--dot"
                    done = ctl(command, name, *["1"] * bool(value), rival, status=None)
                    self.assertNotIn(f"does not take {name}", done.stderr)
                    self.assertNotIn("unknown option", done.stderr)

    def test_the_help_of_env_lists_the_consumers(self):
        known = ctl("env", "?", status=2).stderr.rpartition(":")[2].split()
        self.assertIn("nccl", known)
        for command in ("env", "exec"):
            self.assertIn(", ".join(known), " ".join(ctl(command, "--help").stdout.split()))

    def test_a_slip_gets_a_proposal_and_is_never_acted_on(self):
        for arguments, meant in SLIPS:
            with self.subTest(arguments):
                done = ctl(*ROCE, *arguments.split(), status=2)
                self.assertIn(f" Did you mean {meant}?", done.stderr)
                self.assertEqual(done.stdout, "")
        for arguments in ("-o colour", "env mpich", "-x", "lookup lo --timout 1", "-o ,"):
            self.assertNotIn("Did you mean", ctl(*ROCE, *arguments.split(), status=2).stderr)

    def test_fields_add_up_and_go_by_their_titles(self):
        self.assertEqual(lines(*ROCE, "lookup", "10.0.0.1", "-o", "DEVICE", "-oport", "-o", "GID-INDEX, Type\r"),
                         ["mlx5_0 1 3 roce-v2"])
        self.assertEqual(lines(*ROCE, "watch", "10.0.0.1", "-o", "DEVICE", "-o", "GID-INDEX")[1], "present mlx5_0 3")
        titles, row = lines(*ROCE, "lookup", "10.0.1.1")
        self.assertEqual(lines(*ROCE, "lookup", "10.0.1.1", "-o", ",".join(titles.split()))[0].split(),
                         row.replace("/24", "").split())

    def test_a_value_that_another_overrides_is_named(self):
        done = ctl(*GPUS, "lookup", "--gpu", 0, "--gpu", 7, "-o", "device", "-o", "port")
        self.assertEqual((done.stdout, done.stderr),
                         ("mlx5_11 1\n", "rdma-mapctl: note: --gpu 0 does not count, since --gpu 7 follows it\n"))

    def test_brief_needs_no_command(self):
        self.assertEqual(addresses("--brief", "rail1", host=GPUS), ["10.8.1.1"])
        self.assertEqual(addresses("--brief", "fe80::/10,fd00::/8,10.0.0.0/8"), addresses("--brief"))

    def test_consumers_in_any_case(self):
        self.assertEqual(ctl_json(*GPUS, "env", "NCCL,Open-MPI\r"), ctl_json(*GPUS, "env", "nccl,openmpi"))
        self.assertEqual(lines(*GPUS, "exec", "UCX", "rail1", "--", "printenv", "UCX_NET_DEVICES"), ["mlx5_1:1"])

    def test_a_script_with_the_line_ends_of_windows(self):
        script = [f"{CTL} {ROCE[0]} {ROCE[1]} {each}" for each in (
            "status", "lookup lo,ens1f0 -4", "show --json", "lookup ens1f0 --expect 1", "lookup --gid-type=roce-v1",
            "lookup --device mlx5_1", "env ucx mlx5_0", "compat show_gids mlx5_1", "help lookup", "help")]
        script += [f"{CTL} lookup ens1f1 --replay {ROCE[1]}", f"{CTL} {ROCE[0]} {ROCE[1]} record >{self.tmp}/written",
                   f"{CTL} lookup ens1f1 --replay {self.tmp}/written"]
        windows, unix = (run("sh", stdin="".join(line + end for line in script)) for end in ("\r\n", "\n"))
        self.assertEqual((windows.stdout, windows.stderr), (unix.stdout, unix.stderr))
        self.assertEqual(json.loads((self.tmp / "written\r").read_text())["format"], "rdma-mapd-host")
