"""The commands that rdma-mapctl prints, run by real shells against programs that record their arguments."""

import json
import os
import shutil

from support.harness import HOSTS, ctl, run
from support.recorded import ODD_NAMES, RecordedTest, Recording

PROGRAMS = ("ip", "ethtool", "ibstat", "rdma", "rdma-mapctl", "sed")
# No argument can hold a NUL, so it ends each of them, and a slash between two ends the command.
STAND_IN = """#!/bin/sh
printf '%s\\0' "${0##*/}" "$@" / >>"$CALLS"
"""
NAMES = (*ODD_NAMES.values(), b"a\n>ran\n#", b"a\n\n", b"\n", b"a\r>ran #", b"\x1b[2J\x7f\x01", b"a\\x41", b"\xc2\x85",
         b"-x", b"-\xff%s!!", "räil".encode(), b"a b\t*")


def spelt(name):
    """As a recording has it."""
    return "".join(f"\\x{byte:02x}" for byte in name)


class Pasted(RecordedTest):
    def setUp(self):
        super().setUp()
        for directory in ("bin", "cwd"):
            (self.tmp / directory).mkdir()
        for program in PROGRAMS:
            (self.tmp / "bin" / program).write_text(STAND_IN)
            (self.tmp / "bin" / program).chmod(0o755)

    def paste(self, lines):
        """The programs that the lines run, each with its arguments. Each line must be one command."""
        log, seen = self.tmp / "calls", []
        for shell in ("sh", "bash"):
            log.write_bytes(b"")
            done = run("env", "-C", self.tmp / "cwd", f"PATH={self.tmp / 'bin'}", f"CALLS={log}", shutil.which(shell),
                       "-e", stdin="".join(f"{line}\n" for line in lines))
            self.assertEqual((done.stderr, os.listdir(self.tmp / "cwd")), ("", []), lines)
            seen.append([call.split(b"\0") for call in log.read_bytes().split(b"\0/\0")[:-1]])
        self.assertEqual(seen[0], seen[1])
        self.assertEqual(len(seen[0]), len(lines), lines)
        return seen[0]

    def calls(self, host, *question):
        """What the commands of the JSON run. The text must have the same ones."""
        told = json.loads(ctl(*self.replay(host), "--json", *question, status=None).stdout)
        lines = [line for part in (told, *told.get("findings", ()))
                 for line in part.get("commands", part.get("choices", ()))]
        done = ctl(*self.replay(host), *question, status=None)
        shown = [line.lstrip(" ") for line in (done.stdout + done.stderr).split("\n")]
        self.assertEqual([line for line in lines if line.removesuffix(" --json") not in shown], [])
        return self.paste(lines)

    def test_a_label(self):
        every_byte = bytes(range(1, 256))
        for name in (*NAMES, *(every_byte[at:at + 13] for at in range(0, 255, 13))):
            with self.subTest(name):
                host = Recording("missed-mac-change").rename("ens1", "e")
                host.add_address("e", "10.7.0.1/24", label="e:" + spelt(name))
                expected = [[b"ip", b"address", verb, b"10.7.0.1/24", b"dev", b"e", b"label", b"e:" + name]
                            for verb in (b"del", b"add")]
                self.assertEqual(self.calls(host, "doctor"), expected)
                self.assertEqual(self.calls(host, "explain", "10.7.0.1"), expected)

    def test_a_netdev(self):
        for name in NAMES:
            with self.subTest(name):
                host = Recording("missed-mac-change").unplug("ens1", "mlx5_0").rename("ens1", spelt(name))
                look = [b"ip", b"link", b"show", b"dev"] if name.startswith(b"-") else [b"ethtool"]
                self.assertEqual(self.calls(host, "explain", "10.6.0.1"), [[*look, name]])
                host.link(spelt(name))["up"] = False
                self.assertEqual(self.calls(host, "doctor"), [[b"ip", b"link", b"set", b"dev", name, b"up"]])

    def test_a_device(self):
        for name in (*NAMES, b"\xff" * 63, b"\n" * 63):
            with self.subTest(name):
                host = Recording("infiniband")
                host.port("mlx5_0")["state"] = "down"
                host.device("mlx5_0")["name"] = spelt(name)
                call, = self.calls(host, "explain", "--device", os.fsdecode(name))
                self.assertEqual(call, [b"ibstat", *[b"--"] * name.startswith(b"-"), name, b"1"])

    def test_a_lost_rail_is_explained_by_the_command_for_it(self):
        for name in NAMES:
            with self.subTest(name):
                host = Recording("rails/one-card-dark").rename("mlx5_7", spelt(name))
                call, = self.calls(host, "doctor", "--ignore", "port-down")
                self.assertEqual(call[:2], [b"rdma-mapctl", b"explain"])
                told = json.loads(ctl(*self.replay(host), "--json", *map(os.fsdecode, call[1:]), status=1).stdout)
                self.assertEqual((told["answer"]["state"], told["answer"]["ibdev_index"]),
                                 ("down", host.device(spelt(name))["index"]))

    def test_the_choices_of_env(self):
        for name in NAMES:
            with self.subTest(name):
                host = Recording("infiniband")
                host.port("mlx5_1")["gids"][0]["gid"] = "fec0::b:200:3:0:12"
                host.host["devices"][0]["name"] = spelt(name)
                first, *_ = self.calls(host, "env", "nccl")
                self.assertIn(name + b":1", [word.lstrip(b" ") for word in first])
                told = json.loads(ctl(*map(os.fsdecode, first[1:]), status=None).stdout)
                if told.get("reason") != "unsafe-name":
                    self.assertEqual([answer["ibdev_index"] for answer in told["answers"]],
                                     [host.host["devices"][0]["index"]])

    def test_the_file_of_a_setting(self):
        for name in NAMES:
            with self.subTest(name):
                path = self.tmp / os.fsdecode(name)
                path.write_text("NCCL_IB_DISABLE=1\n")
                done = ctl("--replay", HOSTS / "gpu-node-a.json", "--json", "doctor", status=1,
                           env={"NCCL_CONF_FILE": str(path)})
                self.assertEqual(self.paste(json.loads(done.stdout)["findings"][0]["commands"])[0][-1], bytes(path))

    def test_each_setting_of_env_is_one_line(self):
        for name in (b"d\xff\xfe", b"a\x1b\x01", b"a\\x41"):
            host = Recording("missed-mac-change").rename("ens1", spelt(name))
            text = ctl(*self.replay(host), "env", "libfabric", "10.6.0.1").stdout
            self.assertRegex(text, r"\A(export [ -~]*\n)+\Z")
            for shell in ("sh", "bash"):
                self.assertEqual(os.fsencode(run(shell, stdin=text + "printenv FI_VERBS_IFACE").stdout), name + b"\n")
