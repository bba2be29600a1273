"""What must hold for the choice of rails on any host. The hosts are random, and each has its own seed."""

import json
import os
import random

from support.env import EnvTest
from support.harness import CTL, ctl, ctl_json
from support.machines import random_machine

HOSTS = int(os.environ.get("RDMAMAP_TEST_HOSTS", 120))


def damage(machine, dice):
    """Breaks ports at random, whether or not they are rails."""
    for name in dice.sample(machine.names(), dice.randint(0, 3)):
        fault = dice.choice(("link", "link", "link", "address", "gid", "withheld", "broken", "slow"))
        address = next((each["address"] for each in machine.host["addresses"] if each.get("label") == f"e{name}"), None)
        if fault == "link":
            machine.take_down(name)
        elif fault in ("address", "gid") and address:
            (machine.remove_address if fault == "address" else machine.remove_entries)(address)
        elif fault == "slow":
            machine.port(name)["rate_mbps"] = 50000
        else:
            machine.device(name)["open_error"] = "Permission denied" if fault == "withheld" else "Input/output error"
    return machine


def random_narrowing(machine, dice):
    """Returns random options and variables, and the devices that they allow."""
    names = machine.names()
    some = dice.sample(names, dice.randint(1, len(names) - 1))
    rest = [name for name in names if name not in some]
    transport = dice.choice(("ib", "roce"))
    return dice.choice((
        (("--exclude", ",".join(some)), {}, rest),
        (("--transport", transport), {}, [name for name in names if machine.port(name)["transport"] == transport]),
        (("--min-rate", 200), {}, [name for name in names if machine.port(name)["rate_mbps"] >= 200000]),
        (("--function", "pf"), {}, [name for name in names if machine.device(name)["function"] == "pf"]),
        ((), {"NCCL_IB_HCA": "=" + ",".join(some)}, some),
        ((), {"NCCL_IB_HCA": "^" + ",".join(some)}, rest)))


def has_unused_ports(machine):
    return any(device["pci"].endswith(".1") for device in machine.host["devices"])


def on_every_host(least=0, most=float("inf")):
    """A check may return how many cases it saw. Their mean must be in this range, or it has proved little."""
    def decorate(check):
        def test(self):
            seen = 0
            for seed in range(HOSTS):
                dice = random.Random(seed)
                with self.subTest(seed=seed):
                    seen += check(self, random_machine(dice), dice) or 0
            self.assertTrue(least <= seen / HOSTS <= most, seen)
        return test
    return decorate


class RandomHosts(EnvTest):
    def outcome(self, machine, *options, **inherited):
        """Returns the reason of the refusal (or None), and the chosen devices."""
        told = ctl_json(*self.replay(machine), "env", "nccl", *options, env=inherited, status=None)
        return told.get("reason"), {answer["device"] for answer in told["answers"]}

    @on_every_host()
    def test_a_healthy_host_gets_its_rails_and_raises_no_alarm(self, machine, dice):
        self.assertEqual(self.outcome(machine), (None, set(machine.rails)))
        told = ctl_json(*self.replay(machine), "doctor", "--ignore", "bond-across-cards", status=None)
        self.assertEqual(told["findings"], [])

    @on_every_host()
    def test_taking_rails_down_never_moves_the_job_to_another_fabric(self, machine, dice):
        left = dice.sample(machine.rails, len(machine.rails))
        has_twins = any(device["ports"][0].get("sm_lid") == 7 and device["pci_device_id"] == 4129
                        for device in machine.host["devices"])
        is_ib = machine.port(left[0])["transport"] == "ib"
        forgets = is_ib and dice.random() < 0.5
        lost = []
        while left:
            lost.append(left.pop())
            pci = machine.device(lost[-1])["pci"]
            for device in machine.host["devices"]:
                if pci in (device["pci"], device.get("physfn")):
                    machine.take_down(device["name"], forgets)
            self.assertEqual(self.outcome(machine), ("rail-down", set()))
            degraded = self.outcome(machine, "--allow-degraded")
            self.assertIn(degraded, ((None, set(left)), ("rail-down", set())))
            # A port that shows no subnet manager could belong to either fabric.
            is_open = (is_ib and has_unused_ports(machine)) or (forgets and (has_twins or len(lost) > len(left)))
            if left and not is_open:
                self.assertEqual(degraded, (None, set(left)))
            if left:
                self.assertLessEqual(self.outcome(machine, "--exclude", ",".join(lost))[1], set(left))

    @on_every_host(least=1)
    def test_a_filter_or_an_inherited_list_never_adds_a_port(self, machine, dice):
        narrowed = 0
        for _ in range(4):
            options, inherited, leaves = random_narrowing(machine, dice)
            reason, devices = self.outcome(machine, *options, **inherited)
            self.assertLessEqual(devices, set(leaves))
            if kept := set(machine.rails) & set(leaves):
                self.assertEqual((reason, devices), (None, kept), (options, inherited))
                narrowed += kept != set(machine.rails)
        return narrowed

    @on_every_host()
    def test_a_filter_hides_no_lost_rail_that_it_does_not_name(self, machine, dice):
        machine.take_down(machine.rails[-1])
        for options in (("--min-rate", 400), ("--exclude", machine.rails[0]), ("--numa", dice.randrange(2))):
            self.assertEqual(self.outcome(machine, *options)[0], "rail-down", options)

    @on_every_host(least=0.2, most=0.8)
    def test_doctor_reports_lost_rails_exactly_when_exec_refuses_for_them(self, machine, dice):
        source = self.replay(damage(machine, dice))
        done = ctl(*source, "exec", "--json", "nccl", "--", "true", status=None)
        refusal = json.loads(done.stdout) if done.returncode else {}
        doctor = ctl_json(*source, "doctor", status=None)
        lost = doctor.get("lost_rails", [])
        self.assertEqual(bool(lost), refusal.get("reason") == "rail-down")
        errors = [subject for finding in doctor["findings"] for subject in finding["subjects"]
                  if finding["severity"] == "error" and "(rail-down)" in finding["evidence"]]
        rows = ctl_json(*source, "--brief")["answers"]
        port_of = {row["netdev"]: f"{row['device']}:1" for row in rows}
        self.assertCountEqual([port_of.get(subject, subject) for subject in errors], lost)
        self.assertEqual([name for name in lost if name not in refusal["message"]], [])
        self.assertCountEqual([f"{row['device']}:1" for row in rows if row["role"] == "lost"], lost)
        return bool(lost)

    @on_every_host(least=0.3)
    def test_exec_inside_exec_changes_nothing(self, machine, dice):
        source = self.replay(damage(machine, dice))
        options, inherited, leaves = random_narrowing(machine, dice)
        consumer = dice.choice(("nccl", "ucx", "nccl,openmpi", "nvshmem", "mooncake", "libfabric"))
        outer = (*source, "exec", consumer, "--allow-degraded", *dice.choice((options, leaves[::-1])), "--")
        once = ctl(*outer, "env", env=inherited, status=None)
        if once.returncode == 0:
            twice = ctl(*outer, CTL, *source, "exec", consumer, "--", "env", env=inherited)
            self.assertCountEqual(twice.stdout.splitlines(), once.stdout.splitlines())
        return once.returncode == 0
