"""Tests the limits on input with little memory: large hosts open, and a refusal names the limit that was exceeded."""

import json
import os
import shlex

from support.env import EnvTest
from support.harness import BUILD, CTL, HOSTS, ctl, run
from support.pings import Fabric
from support.recorded import Recording

EMPTY_HOST = '{"format": "rdma-mapd-host", "version": 1, "links": [], "addresses": [], "devices": []'
EMPTY_RESULT = '{"ping": 1, "rails": [], "paths": []'


def within(mebibytes, *command, feed="", **options):
    """Runs a command under ulimit -v. The output of the shell command @feed is its standard input."""
    return run("sh", "-c", f'{feed or ":"} | (ulimit -v {mebibytes << 10} && exec "$@")', "sh", *command, **options)


def large_host():
    """10,240 addresses on 1,280 VFs, each with a full table of P_Keys."""
    host = Recording("gpu-node-a")
    for number in range(1280):
        port = {**host.port("mlx5_0"), "gids": [], "pkeys": [{"index": i, "pkey": 0xffff - i} for i in range(128)],
                "ifindex": host.add_link(f"vf{number}").host["links"][-1]["ifindex"]}
        host.host["devices"].append({**host.device("mlx5_0"), "index": 100 + number, "name": f"v{number}",
                                     "ports": [port]})
        for last in range(8):
            address = f"10.{100 + number // 250}.{number % 250}.{last + 1}"
            host.host["addresses"].append({"ifindex": port["ifindex"], "address": address, "prefix_len": 24})
            port["gids"] += [{"index": 2 * last + i, "gid": f"::ffff:{address}", "type": f"roce-v{i + 1}",
                              "ifindex": port["ifindex"], "netdev": f"vf{number}"} for i in (0, 1)]
    return host


class Limits(EnvTest):
    def setUp(self):
        super().setUp()
        self.path = self.tmp / "input.json"

    def assert_refused(self, words, *command, name=None, mebibytes=200, **options):
        errors = within(mebibytes, *command, status=2, **options).stderr
        self.assertRegex(errors, f"{name or self.path}.*{words}")

    def test_a_large_host_opens(self):
        self.path.write_text(ctl(*self.replay(large_host()), "record").stdout)
        self.assertEqual(within(400, CTL, "--replay", self.path, "10.105.29.8", "-o", "device").stdout, "v1279\n")
        within(400, CTL, "compare", self.path)

    def test_a_result_of_every_pair_of_rails_to_500_hosts_opens(self):
        self.path.write_text(json.dumps(Fabric(500, rails=8, every_rail=True).result(0)))
        told = json.loads(within(600, CTL, "--json", "compare", self.path).stdout)
        self.assertEqual(told["results"][0]["paths"], 499 * 64)

    def test_the_limits_on_json_are_for_each_document(self):
        results = Fabric(500, rails=8, sample=40).results()
        text = "".join(json.dumps(result) + "\n" for result in results)
        self.assertGreater(text.count(","), 8_000_000)
        self.path.write_text(text)
        self.assertEqual(len(json.loads(within(500, CTL, "--json", "compare", self.path).stdout)["results"]), 500)
        # A document that is cut short must not make the following ones count towards its limits.
        for length in (500, 505, 510):
            self.path.write_text(f"{text[:length]}\n{text}")
            self.assert_refused("line [12]: not JSON", CTL, "compare", self.path, mebibytes=500)

    def test_millions_of_values_under_an_unknown_key(self):
        for item, words in (("{}", "1,000,000 objects"), ("[]", "1,000,000 objects"), ("0", "8,000,000 values")):
            # json-c takes single quotes around a key.
            for key in ('"x"', "'\"'"):
                rest = f", {key}: [{f'{item},' * 10_000_000}0]}}"
                self.path.write_text(EMPTY_HOST + rest)
                for program in (CTL, BUILD / "rdma-mapd"):
                    self.assert_refused(words, program, "--replay", self.path)
                self.path.write_text(f"{EMPTY_RESULT}}}\n{EMPTY_RESULT}{rest}")
                self.assert_refused(f"line 2: .*{words if key[0] != chr(39) else ''}", CTL, "compare", self.path)

    def test_a_recording_has_one_limit_for_every_command(self):
        for size, status in ((32 << 20, 0), ((32 << 20) + 1, 2)):
            self.path.write_text(EMPTY_HOST.ljust(size - 1) + "}")
            for words in (("--replay", self.path, "record"), ("compare", "--ignore", "no-rdma-device", self.path)):
                errors = within(200, CTL, *words, status=status).stderr
                self.assertEqual(f"{self.path}: larger than 32 MiB" in errors, bool(status))

    def test_too_many_ports_or_sources(self):
        host = Recording("infiniband")
        host.host["devices"][0]["ports"] = [{"number": i + 1, "transport": "ib", "state": "down"} for i in range(16384)]
        self.assert_refused("more than 16384 ports", CTL, "compare", host.save(self.path))
        rails = [{"address": f"10.0.{i >> 8}.{i & 255}"} for i in range(16385)]
        self.path.write_text(json.dumps({"ping": 1, "rails": rails, "paths": []}))
        self.assert_refused("more than 16384 source addresses", CTL, "compare", self.path)

    def test_input_without_an_end(self):
        self.assert_refused("32 MiB", CTL, "--replay", "/dev/zero", name="/dev/zero")
        self.assert_refused("32 MiB", CTL, "--replay", "-", name="-", feed="yes")
        self.assert_refused("512 MiB", CTL, "compare", "-", name="-", mebibytes=600,
                            feed=f"yes {shlex.quote(EMPTY_RESULT + '}')}")

    def test_a_file_that_is_too_large_is_not_read(self):
        self.path.touch()
        os.truncate(self.path, (512 << 20) + 1)
        self.assert_refused("512 MiB", CTL, "compare", self.path, mebibytes=64)

    def test_configuration_files(self):
        host = ("--replay", HOSTS / "gpu-node-a.json")
        for command, variable in (((CTL, *host), "RDMAMAP_CONFIG"),
                                  ((CTL, *host, "env", "nccl"), "NCCL_CONF_FILE"),
                                  ((CTL, *host, "doctor"), "NCCL_CONF_FILE"),
                                  ((CTL, *host, "env", "ucx"), "OMPI_MCA_mca_base_param_files"),
                                  ((BUILD / "rdma-listend", "--config", "/dev/zero"), "UNUSED")):
            with self.subTest(command):
                self.assert_refused("larger than 1 MiB", *command, name="/dev/zero", env={variable: "/dev/zero"})

    def test_a_lack_of_memory_is_said(self):
        self.path.write_text(f'{EMPTY_HOST}, "x": [{"{}," * 900_000}0]}}')
        for mebibytes in (60, 100, 140):
            for words in (("--replay", self.path), ("compare", self.path)):
                self.assert_refused("out of memory", CTL, *words, mebibytes=mebibytes)
