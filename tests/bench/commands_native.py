"""How the work of a command grows with the host, in instructions, on recordings."""

import json
from pathlib import Path
from typing import Any

from support.figures import instructions, report
from support.harness import CTL, ctl
from support.large import CARDS, SHAPES, LargeHost
from support.recorded import RecordedTest

FEW_VFS, MANY_VFS = 128, 1280
FEW_ADDRESSES, MANY_ADDRESSES = 1000, 10000
COMMANDS = ("doctor", "tree", "env ucx")
# The findings and notes that doctor must have for each shape. The others must have none.
FINDINGS = {"down": {"port-down"}, "no addresses": {"link-local-only"},
            "one subnet": {"shared-subnet-routing", "shared-subnet-arp"}, "source rules": {"shared-subnet-arp"},
            "small MTU": {"mtu-lowers-rdma-mtu"}, "dead card": {"port-down"}, "infiniband": {"shared-subnet-arp"},
            "partitions": {"shared-subnet-arp"}}
# Why env ucx must refuse. In the other shapes, the job must get the PFs.
REFUSALS = {"dead card": "rail-down", "guest": "unsupported"}


class Commands(RecordedTest):
    def checked(self, host: LargeHost) -> Path:
        """Saves the host, and checks what the commands say about it."""
        path = host.save(self.tmp / f"{len(host.host['addresses'])}-{len(host.host['devices'])}.json")

        def ask(*command: str) -> Any:
            return json.loads(ctl("--replay", path, "--json", *command, status=None).stdout)

        told = ask("doctor")
        self.assertEqual({each["id"] for each in told["findings"] + told["notes"]}, FINDINGS.get(host.shape, set()))
        told = ask("env", "ucx")
        self.assertEqual(told.get("reason"), REFUSALS.get(host.shape))
        self.assertEqual([answer["device"] for answer in told["answers"]],
                         [] if host.shape in REFUSALS else [f"mlx5_{card}" for card in range(CARDS)])
        drawn = set(ctl("--replay", path, "tree").stdout.split())
        names = {each["name"] for each in (*host.host["devices"], *host.host["links"][1:])}
        addresses = {f"{each['address']}/{each['prefix_len']}" for each in host.host["addresses"][1:]}
        self.assertEqual((names | addresses) - drawn, set())
        return path

    def growth(self, small: LargeHost, large: LargeHost) -> dict[str, float]:
        """Returns each command's instructions on the large host, divided by those on the small one."""
        def count(path: Path, command: str) -> int:
            words = (CTL, "--replay", path, *command.split())
            return instructions(*words, status=ctl(*words[1:], status=None).returncode, timeout=900)

        few, many = self.checked(small), self.checked(large)
        return {command: count(many, command) / count(few, command) for command in COMMANDS}

    def test_ten_times_the_vfs(self) -> None:
        ratios = {shape: self.growth(LargeHost(FEW_VFS, shape), LargeHost(MANY_VFS, shape)) for shape in SHAPES}
        for command in COMMANDS:
            report(f"{command}, instructions for 1,280 VFs / 128, on the worst host",
                   max(each[command] for each in ratios.values()), "at most 11",
                   ", ".join(f"{shape}: {each[command]:.1f}" for shape, each in ratios.items()))

    def test_ten_times_the_unrelated_addresses(self) -> None:
        ratios = self.growth(*(LargeHost(0, "many subnets").add_services(count)
                               for count in (FEW_ADDRESSES, MANY_ADDRESSES)))
        for command, ratio in ratios.items():
            report(f"{command}, instructions for 10,000 unrelated addresses / 1,000", ratio, "at most 11")
