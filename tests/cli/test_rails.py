"""The one model of rails, as env, exec, doctor, compare and --brief show it."""

import json
import shlex
import signal

from support.doctor import DoctorTest
from support.env import EnvTest
from support.harness import BUILD, CTL, HOSTS, ROOT, ctl, ctl_json, run, wait_equal
from support.machines import Machine
from support.recorded import Recording

SHOW_HCA = ("--", "printenv", "NCCL_IB_HCA")


def mlx5(*numbers):
    return [f"mlx5_{number}" for number in numbers]


EIGHT = mlx5(*range(8))


def dark(*numbers, host="rails/eight-ib", sm_lid=0):
    recording = Recording(host)
    for name in mlx5(*numbers):
        recording.port(name).update(state="down", rate_mbps=-1, sm_lid=sm_lid)
    return recording


def without(host, *devices):
    recording = Recording(host)
    recording.host["devices"] = [each for each in recording.host["devices"] if each["name"] not in devices]
    return recording


class RailsTest(EnvTest, DoctorTest):
    def roles(self, host, **env):
        lines = ctl(*self.replay(host), "--brief", "-o", "role,device", env=env).stdout.splitlines()
        found = {}
        for role, device in map(str.split, lines):
            found.setdefault(role, []).append(device)
        return found

    def lost(self, host, **env):
        """Returns the devices that doctor calls lost, and checks that exec refuses because of them."""
        told = ctl_json(*self.replay(host), "doctor", env=env, status=1)
        errors = ctl(*self.replay(host), "exec", "nccl", "--", "true", env=env, status=125).stderr
        self.assertIn("(rail-down)", errors)
        self.assertEqual(self.refusal(host, "nccl", **env)[0], "rail-down")
        subjects = {subject for finding in told["findings"] for subject in finding["subjects"]
                    if finding["severity"] == "error"}
        rows = ctl_json(*self.replay(host), "--brief", env=env)["answers"]
        subjects |= {f"{row['device']}:{row['port']}" for row in rows if row["netdev"] in subjects}
        for name in told["lost_rails"]:
            self.assertIn(name, errors)
            self.assertIn(name, subjects)
        return [name.removesuffix(":1") for name in told["lost_rails"]]

    def configured(self, text):
        (self.tmp / "conf").write_text(text)
        return {"RDMAMAP_CONFIG": str(self.tmp / "conf")}


class LostRails(RailsTest):
    def test_a_dark_card(self):
        self.assertEqual(self.lost("rails/one-card-dark"), mlx5(7))
        self.assertEqual(self.only("rails/one-card-dark", "port-down")["severity"], "error")
        self.assertEqual(self.roles("rails/one-card-dark"), {"rail": EIGHT[:7], "lost": mlx5(7)})
        self.assertEqual(self.lost(dark(*range(1, 8))), EIGHT[1:])

    def test_allow_degraded_runs_on_what_is_left_and_says_so(self):
        self.assertEqual(self.choices(dark(*range(1, 8)), "rail-down", "nccl", *SHOW_HCA), ["=mlx5_0:1"])
        done = ctl(*self.replay("rails/one-card-dark"), "exec", "nccl", "--allow-degraded", "--", "true")
        self.assertIn("degraded, without mlx5_7:1 (port-down)", done.stderr)
        self.assertEqual(self.refusal("rails/one-card-dark", "nccl", "--allow-degraded", "--expect", 8)[0],
                         "too-few-ports")
        self.assertEqual(self.told("rails/eight-ib", "nccl", "--allow-degraded")["notes"], [])

    def test_storage_does_not_stand_in_for_a_dead_fabric(self):
        host = "rails/compute-fabric-dead"
        self.assertEqual(self.lost(host), mlx5(0, 1, 2, 3))
        for options in (("--allow-degraded",), ("--min-rate", 100), ("-4",), ("--expect", 2)):
            self.assertEqual(self.refusal(host, "nccl", *options)[0], "rail-down")
        self.assertEqual(self.choices(host, "rail-down", "nccl", *SHOW_HCA), ["=mlx5_8:1,mlx5_9:1"])
        for question in (("10.70.0.0/16",), ("--transport", "roce")):
            self.assertEqual(self.devices(host, "nccl", *question), mlx5(8, 9))

    def test_nor_does_storage_whose_cards_are_like_the_rails(self):
        for sm_lid in (0, 1):
            host = dark(*range(8), host="rails/two-subnet-managers", sm_lid=sm_lid)
            self.assertEqual(self.lost(host), EIGHT)
            self.assertEqual(self.refusal(host, "nccl", "--allow-degraded")[0], "rail-down")
        host = Recording("rails/storage-like-rails")
        for number in range(8):
            host.unplug(f"rail{number}", f"mlx5_{number}").remove_address(f"10.8.{number}.1")
        self.assertEqual(self.refusal(host, "nccl", "--allow-degraded")[0], "rail-down")

    def test_a_lost_rail_settles_no_tie(self):
        host = dark(0, host="rails/two-subnet-managers")
        host.host["devices"] = [each for each in host.host["devices"] if each["name"] not in EIGHT[2:]]
        self.assertEqual(self.refusal(host, "nccl", "--allow-degraded")[0], "rail-down")

    def test_the_last_rail_is_used_if_the_lost_ones_show_its_network(self):
        for name in ("rails/eight-ib", "rails/two-subnet-managers"):
            self.assertEqual(self.devices(dark(*range(1, 8), host=name, sm_lid=1), "nccl", "--allow-degraded"), mlx5(0))
        self.assertEqual(self.devices(dark(*range(4, 8)), "nccl", "--allow-degraded"), EIGHT[:4])

    def test_to_ignore_idle_ports_hides_no_lost_rail(self):
        finding = self.only("rails/one-card-dark", "rail-down", "--ignore", "port-down")
        self.assertEqual(finding["subject"], "mlx5_7:1")

    def test_a_subnet_cannot_name_a_rail_that_has_lost_its_address(self):
        host = Recording("rails/front-end").unplug("rail3", "mlx5_3").remove_address("10.8.3.1")
        self.assertRegex(" ".join(self.told(host, "nccl", "10.8.0.0/16")["notes"]),
                         "mlx5_3:1 may be a lost rail.* --expect")
        self.assertEqual(self.refusal(host, "nccl", "10.8.0.0/16", "--expect", 8)[0], "too-few-ports")

    def test_a_dead_port_of_another_fabric_stops_no_job(self):
        for host in (Recording("rails/storage-like-rails").unplug("stor0", "mlx5_8"),
                     Recording("rails/front-end").unplug("front0", "mlx5_8")):
            self.assertEqual(self.devices(host, "nccl"), EIGHT)
            self.assertNotIn("rail-down", self.only(host, "port-down")["evidence"])

    def test_other_ways_to_lose_a_rail(self):
        broken = Recording("gpu-node-a")
        broken.device("mlx5_1")["open_error"] = "Cannot allocate memory"
        for host, reason in ((Recording("gpu-node-a").remove_address("10.8.1.1"), "link-local-only"),
                             (Recording("gpu-node-a").remove_entries("10.8.1.1"), "no-gid"),
                             (broken, "no-verbs-access")):
            self.assertEqual(self.lost(host), mlx5(1))
            self.assertIn(f"mlx5_1:1 ({reason})", self.refusal(host, "ucx")[1])

    def test_a_container_that_loses_the_gid_with_the_link(self):
        pod = Recording("rails/pod-on-bond")
        pod.port("mlx5_1").update(gids=[], state="down")
        self.assertEqual(self.devices(pod, "nccl"), mlx5(0))
        pod.add_link("net2", kind="macvlan", parent=6, parent_foreign=True, carrier=False)
        self.assertEqual(self.lost(pod.add_address("net2", "10.1.1.50/24")), mlx5(1))
        self.assertEqual(self.refusal(pod, "nccl", "10.1.0.0/16")[0], "rail-down")

    def test_to_exclude_a_lost_rail_is_to_do_without_it(self):
        host = Recording("gpu-node-a").unplug("rail1", "mlx5_1")
        for pattern in ("mlx5_1", "rail1", "10.8.1.0/24"):
            self.assertEqual(len(self.devices(host, "nccl", "--exclude", pattern)), 7)
        self.assertEqual(len(self.devices(host, "nccl", NCCL_IB_HCA="^=mlx5_1")), 7)
        self.assertEqual(self.refusal(host, "nccl", NCCL_IB_HCA="=mlx5_0,mlx5_1")[0], "rail-down")
        self.quiet(host, **self.configured("exclude-devices = mlx5_1"))

    def test_doctor_follows_a_list_to_another_fabric(self):
        host = Recording("rails/compute-fabric-dead").unplug("stor1", "mlx5_9")
        for number in range(4):
            host.port(f"mlx5_{number}").update(state="active", rate_mbps=400000)
        self.assertEqual(self.lost(host, NCCL_IB_HCA="mlx5_8,mlx5_9"), mlx5(9))

    def test_compare_names_a_rail_that_every_host_has_lost(self):
        paths = []
        for number in range(3):
            host = Recording("rails/one-card-dark")
            host.host["hostname"] = f"node{number}"
            paths.append(host.save(self.tmp / f"{number}.json"))
        finding, = ctl_json("compare", *paths, status=1)["findings"]
        self.assertEqual((finding["id"], finding["groups"]),
                         ("rail-down", [{"value": "mlx5_7:1 (port-down)", "hosts": ["node0", "node1", "node2"]}]))

    def test_compare_names_a_host_whose_job_gets_fewer_rails(self):
        hosts = [Recording("rails/eight-ib") for _ in range(3)]
        hosts[2].port("mlx5_3")["sm_lid"] = 7
        for number, host in enumerate(hosts):
            host.host["hostname"] = f"node{number}"
        finding, = ctl_json("compare", *(host.save(self.tmp / host.host["hostname"]) for host in hosts),
                            status=1)["findings"]
        self.assertEqual((finding["id"], finding["groups"][1]),
                         ("missing-rail", {"value": "7 rails", "hosts": ["node2"]}))


class Spares(RailsTest):
    def test_the_idle_ports_of_a_healthy_machine(self):
        machine = Machine()
        rails = [machine.add_port("roce", 4129, 400, f"0000:1{n}:00.0", f"10.8.{n}.1/24") for n in range(2)]
        spares = [machine.add_port("roce", 4129, 400, f"0000:1{n}:00.1") for n in range(2)]
        spares += [machine.add_port("ib", 4123, 100, f"0000:2{n}:00.0") for n in range(2)]
        for name in spares[1:]:
            machine.take_down(name)
        active, standby = (machine.add_port("roce", 4125, 100, f"0000:30:00.{n}") for n in range(2))
        machine.add_bond(active, standby, "172.16.0.5/24")
        self.assertEqual(self.roles(machine), {"rail": rails, "spare": [*spares, standby], "other-fabric": [active]})
        self.quiet(machine)

    def test_a_link_with_no_subnet_manager_on_a_working_card(self):
        host = Recording("ipoib")
        host.port("mlx4_0", 1)["state"] = "init"
        self.assertEqual(list(self.notes(host)), ["port-down"])
        self.assertEqual(self.settings(host, "nccl", "mlx4_0")["NCCL_IB_HCA"], "=mlx4_0:2")
        self.assertEqual(self.refusal(host, "nccl", "mlx4_0:1", "mlx4_0:2")[0], "rail-down")

    def test_a_bond_that_has_lost_a_member_is_still_a_rail(self):
        host = Recording("bond-across-cards").unplug("ens1", "mlx5_0")
        for question in ((), ("bond0",), ("mlx5_0", "mlx5_1")):
            self.assertEqual(self.devices(host, "nccl", *question), mlx5(1))

    def test_a_device_that_is_withheld_is_not_lost(self):
        host = dark(7)
        host.device("mlx5_7")["open_error"] = "Operation not permitted"
        self.assertEqual(self.devices(host, "nccl"), EIGHT[:7])
        self.assertEqual(self.roles(host)["excluded"], mlx5(7))

    def test_ports_without_gids(self):
        line, = self.told("rails/ports-without-gids", "ucx")["left_out"]
        self.assertRegex(line, "mlx5_0:1.*no netdev or GID")
        self.assertEqual(len(self.notes("rails/ports-without-gids")["port-without-gids"]["subjects"]), 9)


class Fabrics(RailsTest):
    def test_the_front_end_does_not_stand_in_for_a_card(self):
        host = "rails/front-end-card-gone"
        self.assertEqual(self.refusal(host, "nccl", "--expect", 8)[0], "too-few-ports")
        self.only(host, "too-few-ports", "--expect", "8")
        self.quiet("rails/front-end", "--expect", "8")

    def test_a_filter_does_not_turn_the_choice_off(self):
        for options in (("-4",), ("--min-rate", 400), ("--transport", "roce"), ("--gid-type", "roce-v2")):
            self.assertEqual(self.devices("rails/front-end", "nccl", *options), EIGHT)
        self.assertEqual(self.devices("rails/front-end", "nccl", "--device", "mlx5_0,mlx5_8"), mlx5(0))
        self.assertEqual(self.devices("rails/front-end", "nccl", "--netdev", "front0"), mlx5(8))

    def test_storage_that_looks_like_the_rails(self):
        for host, others in (("rails/two-subnet-managers", mlx5(8, 9)), ("rails/storage-like-rails", mlx5(8))):
            self.assertEqual(self.devices(host, "nccl"), EIGHT)
            self.assertIn("mlx5_8:1", self.told(host, "nccl")["left_out"][0])
            self.assertEqual(self.roles(host), {"rail": EIGHT, "other-fabric": others})

    def test_default_routes_on_most_ports_mark_no_front_end(self):
        host = Recording("rails/storage-like-rails")
        for number in range(8):
            host.add_route("0.0.0.0/0", f"rail{number}", f"10.8.{number}.254")
        self.assertEqual(self.devices(host, "nccl"), EIGHT)

    def test_a_slow_rail_stays(self):
        told = self.told("rails/one-slow-rail", "nccl")
        self.assertEqual(([each["device"] for each in told["answers"]], told["left_out"]), (EIGHT, []))
        self.assertIn("mlx5_3:1 runs at 200 Gb/s, but other rails run at 400 Gb/s", told["notes"][0])
        self.only("rails/one-slow-rail", "rate-differs")

    def test_two_full_partitions_are_not_guessed_between(self):
        host = "rails/two-partitions"
        self.assertEqual(self.choices(host, "ambiguous-fabric", "nccl", "--", "printenv", "NCCL_IB_PKEY"), ["1", "2"])
        self.assertEqual(self.refusal(host, "ucx", "mlx5_0")[0], "ambiguous-fabric")
        self.assertEqual(list(self.settings(host, "nccl", NCCL_IB_PKEY="2")), ["NCCL_IB_HCA"])

    def test_a_declared_subnet_names_the_partition(self):
        host = Recording("ipoib")
        host.host["devices"][0]["ports"][1]["pkeys"] = [
            {"index": index, "pkey": pkey} for index, pkey in enumerate((0x7fff, 0x800a, 0x8003))]
        child = host.link("fast0.8002")
        host.host["links"].append({**child, "ifindex": 5, "name": "fast0.8003",
                                   "broadcast": child["broadcast"].replace("80:0a", "80:03")})
        host.add_address("fast0.8003", "10.5.11.1/24")
        self.assertEqual(self.refusal(host, "nccl")[0], "ambiguous-fabric")
        env = self.configured("[rails]\nuse = 10.5.11.0/24\n")
        self.assertEqual(self.settings(host, "nccl", **env)["NCCL_IB_PKEY"], "2")

    def test_a_pod_above_a_bond(self):
        host = "rails/pod-on-bond"
        for question in ((), ("net1",), ("10.1.0.50",)):
            self.assertEqual(self.choices(host, "ambiguous-fabric", "nccl", *question, *SHOW_HCA),
                             ["=mlx5_0:1", "=mlx5_1:1"])
        for question in (("mlx5_1",), ("--device", "mlx5_1")):
            self.assertEqual(self.devices(host, "nccl", *question), mlx5(1))
        self.assertIn("ambiguous-fabric", self.notes(host))

    def test_efa_is_known_by_its_pci_id(self):
        host = Recording("rails/efa-with-guid")
        self.assertEqual(self.settings(host, "libfabric")["FI_PROVIDER"], "efa")
        for device in host.host["devices"]:
            device["pci_device_id"] = 0xefa2
        self.assertEqual(self.settings(host, "libfabric")["FI_PROVIDER"], "efa")

    def test_every_role(self):
        self.assertEqual(self.roles("rails/front-end", **self.configured("exclude-devices = mlx5_[0-6]")),
                         {"excluded": EIGHT[:7], "rail": mlx5(7), "front-end": mlx5(8)})
        self.assertEqual(set(self.roles("smi-healthy")["management"]), {f"smi{number}" for number in range(8)})


class Declarations(RailsTest):
    def test_use_beats_what_is_inferred_and_targets_beat_that(self):
        env = self.configured("[rails]\nuse = 10.70.0.0/16\n")
        self.assertEqual(self.devices("rails/compute-fabric-dead", "nccl", **env), mlx5(8, 9))
        self.assertEqual(self.roles("rails/compute-fabric-dead", **env), {"spare": EIGHT[:4], "rail": mlx5(8, 9)})
        self.quiet("rails/compute-fabric-dead", **env)
        env = self.configured("[rails]\nuse = rail0 rail1,\nuse = mlx5_8\nexpect = 3\n")
        self.assertEqual(self.devices("rails/front-end", "nccl", **env), mlx5(0, 1, 8))
        self.assertEqual(self.devices("rails/front-end", "nccl", "rail5", **env), mlx5(5))
        self.assertEqual(self.devices("rails/front-end", "nccl", "--exclude", "rail1", **env), mlx5(0, 8))
        self.assertEqual(self.devices("rails/front-end", "nccl", NCCL_IB_HCA="mlx5_1,mlx5_2", **env), mlx5(1))
        self.assertEqual(self.refusal("rails/front-end", "nccl", NCCL_IB_HCA="mlx5_2", **env)[0], "conflicting-setting")

    def test_a_declared_card_that_is_dark_or_gone(self):
        env = self.configured(f"[rails]\nuse = {' '.join(EIGHT)}\n")
        for host in ("rails/one-card-dark", "rails/front-end-card-gone"):
            self.assertEqual(self.lost(host, **env), mlx5(7))
            self.assertEqual(self.devices(host, "nccl", "--allow-degraded", **env), EIGHT[:7])
        self.only("rails/front-end-card-gone", "rail-down", **env)

    def test_expect_counts_the_rails_of_the_host(self):
        env = self.configured("[rails]\nexpect = 8\n")
        self.assertEqual(self.refusal("rails/front-end-card-gone", "nccl", **env)[0], "too-few-ports")
        self.only("rails/front-end-card-gone", "too-few-ports", **env)
        for options in (("--allow-degraded",), ("--expect", 7)):
            self.assertEqual(self.devices("rails/front-end-card-gone", "nccl", *options, **env), EIGHT[:7])
        self.assertEqual(len(self.devices("gpu-node-a", "ucx", "--gpu", 2, **env)), 1)
        self.assertEqual(self.devices("rails/eight-ib", "nccl", NCCL_IB_HCA="mlx5_3", **env), mlx5(3))

    def test_a_port_without_its_address_is_named_whenever_no_count_is_checked(self):
        host = Recording("rails/front-end").unplug("rail3", "mlx5_3").remove_address("10.8.3.1")

        def notes(keys, *targets):
            env = self.configured(f"[rails]\nuse = 10.8.0.0/16\n{keys}\n")
            return " ".join(self.told(host, "nccl", *targets, **env)["notes"])

        self.assertRegex(notes("expect = 8", "10.8.0.0/16"), r"mlx5_3:1 may be a lost rail.* give --expect\.")
        self.assertRegex(notes(""), "mlx5_3:1 may be a lost rail.* set expect in")
        self.assertNotIn("lost rail", notes("expect = 7"))

    def test_a_short_count_points_to_the_roles_before_it_blames_a_card(self):
        env = self.configured(f"[rails]\nuse = {' '.join(mlx5(*range(7)))}\nexpect = 8\n")
        reason, message = self.refusal("rails/eight-ib", "nccl", **env)
        self.assertEqual(reason, "too-few-ports")
        self.assertRegex(message, r"has 7\. rdma-mapctl --brief shows .* missing there .* --allow-degraded\.$")

    def test_a_job_that_was_given_one_device_of_those_declared(self):
        for text in ("expect = 4", "use = mlx4_0 mlx4_1 mlx4_2 mlx4_3"):
            env = self.configured(f"[rails]\n{text}\n")
            self.assertEqual(self.devices("one-openable", "nccl", **env), ["mlx4_2"])
            self.quiet("one-openable", **env)

    def test_a_daemon_passes_it_on_and_a_recording_keeps_it(self):
        path = self.configured("[rails]\nuse = mlx5_1\n")["RDMAMAP_CONFIG"]
        daemon = self.start_daemon(*self.replay("rails/eight-ib"), "--config", path)

        def chosen(**options):
            return daemon.ctl("exec", "nccl", *SHOW_HCA, **options).stdout

        self.assertEqual(chosen(), "=mlx5_1:1\n")
        self.assertEqual(ctl("--replay", "-", "exec", "nccl", *SHOW_HCA, stdin=daemon.ctl("record").stdout).stdout,
                         "=mlx5_1:1\n")
        self.assertEqual(chosen(env=self.configured("[rails]\nuse = mlx5_2\n")), "=mlx5_2:1\n")
        daemon.popen.send_signal(signal.SIGHUP)
        wait_equal(chosen, "=mlx5_2:1\n")

    def test_a_fault_is_named(self):
        for line, cause in (("use = mlx5_*", "is a pattern"), ("use =", "needs a target"), ("expect = all", '"all"'),
                            ("expect = 0", '"0"'), ("exclude-devices = a", "keys of [rails]"),
                            ("use = 10.8.0.0/99", "prefix length"), ("use = 10.8.0.256", "not a valid address")):
            env = self.configured(f"[rails]\n{line}\n")
            for command in (("env", "nccl"), ("doctor",), ("--brief",)):
                self.assertIn(cause, ctl(*self.replay("gpu-node-a"), *command, env=env, status=2).stderr)
            self.assertIn(cause, run(BUILD / "rdma-mapd", "--check-config", env=env, status=2).stderr)


class Exclusions(RailsTest):
    def test_every_spelling_is_honoured(self):
        for pattern, excluded in (("mlx5_1:1", (1,)), ("mlx5_1/1", (1,)), ("MLX5_1", (1,)), ("mlx5_[1,6]", (1, 6)),
                                  ("mlx5_[0, 10-11]", (0, 10, 11)), ("mlx5_1 mlx5_6", (1, 6)),
                                  ("mlx5_[1,6]:1", (1, 6))):
            left = [name for name in mlx5(0, 1, *range(6, 12)) if name not in mlx5(*excluded)]
            self.assertEqual(self.devices("gpu-node-a", "nccl", "--exclude", pattern), left)
            self.assertEqual(self.devices("gpu-node-a", "nccl", **self.configured(f"exclude-devices = {pattern}")),
                             left)
        for pattern in ("10.8.0.0/22", "10.8.0.1,10.8.1.1,10.8.2.0/23"):
            self.assertEqual(self.devices("gpu-node-a", "nccl", "--exclude", pattern), mlx5(8, 9, 10, 11))

    def test_one_port_of_a_device_and_names_that_differ_in_case(self):
        env = self.configured("exclude-devices = mlx4_0:1")
        self.assertEqual(self.settings("mlx4", "nccl", **env)["NCCL_IB_HCA"], "=mlx4_0:2")
        self.assertEqual(self.devices("rails/ring-1", "nccl", "--exclude", "rocep*"), ["roceP2p1s0f0", "roceP2p1s0f1"])

    def test_one_that_matches_nothing_is_mentioned(self):
        note, = self.told("rails/eight-ib", "nccl", "--exclude", "mlx5_0,mlx4_0")["notes"]
        self.assertIn("--exclude mlx4_0 matches no", note)
        env = self.configured("exclude-devices = mlx5_0 mlx5_1:2\nexclude-netdevs = 10.0.0.0/8\n")
        unused = ": exclude-devices = mlx5_1:2, exclude-netdevs = 10.0.0.0/8"
        self.assertIn(unused, self.told("rails/eight-ib", "nccl", **env)["notes"][0])
        self.assertIn(unused, self.notes("rails/eight-ib", **env)["unused-exclusion"]["evidence"])
        self.assertIn(unused, self.start_daemon(*self.replay("rails/eight-ib"), env=env).log())


class Scripts(RailsTest):
    def test_the_slurm_prolog_stops_a_task_on_a_degraded_node(self):
        def prolog(options, status):
            request = f"nccl --replay {HOSTS}/rails/one-card-dark.json {options}"
            return run(ROOT / "examples/slurm-task-prolog", env={"PATH": str(BUILD), "RDMAMAP_ENV": request},
                       status=status).stdout

        self.assertRegex(prolog("", 1), r"\Aprint .*mlx5_7:1.*\(rail-down\)\nprint .*--allow-degraded\n\Z")
        self.assertIn("export NCCL_IB_HCA==mlx5_0:1,", prolog("--allow-degraded", 0))

    def test_a_tie_offers_each_fabric_and_all(self):
        host = without("rails/two-subnet-managers", *EIGHT[2:])
        inner = ("--", CTL, *self.replay(host), "exec", "nccl", *SHOW_HCA)
        told = json.loads(ctl(*self.replay(host), "exec", "--json", "nccl", *inner, status=125).stdout)
        self.assertEqual([run(CTL, *shlex.split(choice)[1:]).stdout.split(",")[-1] for choice in told["choices"]],
                         ["mlx5_1:1\n", "mlx5_9:1\n", "mlx5_9:1\n"])
        self.assertIn("mlx5_0:1 mlx5_1:1 mlx5_8:1 mlx5_9:1", told["choices"][2])
