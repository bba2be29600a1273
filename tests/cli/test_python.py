"""The Python package, against rdma-mapctl on the recorded hosts."""

import ast
import ctypes
import gc
import ipaddress
import json
import logging
import os
import pickle
import re
import select
import shutil
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

from support.harness import BUILD, DEADLINE, HOSTS, ROOT, run, wait_for
from support.listening import state_of
from support.module import rdmamap, use_module
from support.recorded import ODD_NAMES, RecordedTest, Recording

# The variable can name other interpreters, such as the oldest supported one, separated by spaces.
PYTHONS = os.environ.get("RDMAMAP_TEST_PYTHONS", sys.executable).split()

TARGETS = """10.0.0.1 ::ffff:10.0.1.1 10.9.9.9 192.0.2.10 127.0.0.1 127.0.0.9 0.0.0.0 10.0.0.0/16 10.0.0.7/24 0.0.0.0/0
    ::/0 fd00::/16 ::ffff:10.0.0.0/112 10.0.0.0/33 10.0.0.0/ 10.0.0.0/-1 ens1f1/24 172.16.0.0/12 fe80::77
    fe80::77%ens1f1 fe80::77%ens1f0 fe80::77%nothing fe80::77%4 fe80::77% fe80::%ens1f1/64 10.0.0 10.0.0.256
    010.0.0.1 fe80:::1 02:00:00:00:09:04 02-00-00-00-09-04 2:0:0:0:9:4 0200.0000.0904 020000000904 02.00.00.00.09.04
    02:00:00:00:09 02:00-00:00:09:04 02:00:00:00:09:99 00000000000000000000ffff0a000001
    0x00000000000000000000ffff0a000001 lo nothing nothing:1 mlx5_1 mlx5_1:1 mlx5_1:2 mlx5_1:0 mlx5_1: :1
    mlx5_1:4294967297 10.0.0.2:4420 10.0.0.2:65536 10.0.0.2: 10.0.1:4420 10.0.0.x [10.0.0.2]:1 [fd00:100::1]:4420
    [fd00:100::1] [fd00:100::1 [fd00:100::1]1 [fe80::77%ens1f1]:1 fe80::77%ens1f1:1 fd00:100::1:4420 fd00:100::1:44200
    [ens1f0] [] [10.0.0.0]/24 10.0.0.0:1/24 ens1f0:1 mlx5_1/1 mlx5_1/2 mlx5_1/0 mlx5_1/ mlx5_1/1/2 mlx5_9/1 10/8 /1 lo,
    10.0.0.1%ens1f1 nosuch,10.0.0.256 ::ffff:10.0.0.0/64 ,""".split() + [
    "a b", "x" * 64, "x" * 70, "a\x1bb", "\r", "10.0.0.2\r", "ens1f0:1\r", " mlx5_1/1\r\n"]
FILTERS = [("10.0.0.1", {"gid_type": "roce-v1"}), ("10.0.0.1", {"transport": "IWARP"}), ("ens1f1", {"family": "ipv6"}),
           ("ens1f1", {"netdev": "ens1f0"}), ("ens1f1", {"netdev": "ens1f1", "device": "mlx5_1:1"}),
           ("mlx5_0", {"device": "mlx5_1"}), ("mlx5_1:1", {"device": "mlx5_1:2"}), ("mlx5_1", {"device": "mlx5_1:1"}),
           (None, {"gid": "::ffff:10.0.1.1"}), (None, {"gid": "10.0.1.1"}), (None, {"label": "nothing"}),
           (None, {"device": "mlx5_1:0"}), (None, {"device": "nothing"}), (None, {"transport": "tcp"}),
           ("00000000000000000000ffff0a000001", {"gid": "::ffff:10.0.1.1"}), (None, {"netdev": ""}),
           (None, {"device": "mlx5_1/1\r"}), (None, {"netdev": "ens1f1\r"}), (None, {"label": "ens1f0:1\r"}),
           ("ens1f1", {"gid_type": "roce-v1\r"}), (None, {"gid": "::ffff:10.0.1.1\r"}),
           (None, {"device": "mlx5_9/0"}), (None, {"exclude": "mlx5_0"}), (None, {"min_rate": 100}),
           (None, {"pkey": "0x8001"}), (None, {"function": "qf"})]


def outcome(call):
    try:
        return call().as_dict()
    except rdmamap.NoAnswer as error:
        return error.reason
    except ValueError:
        return "bad input"


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def without_time(line):
    """An event of watch --json, less the time that only the command adds."""
    return {key: value for key, value in json.loads(line).items() if key != "time"}


class ModuleTest(RecordedTest):
    def setUp(self):
        super().setUp()
        use_module(self)

    def serve(self, host, *options):
        self.daemon = self.start_daemon(*self.replay(host), *options)
        return self.enterContext(rdmamap.Map(self.daemon.directory))

    def python(self, code, *, python=sys.executable, **env):
        return run(python, "-c", code, env={"RDMAMAP_RUNTIME_DIR": str(self.tmp / "run"), **env}).stdout


class Lookups(ModuleTest):
    def assert_as_ctl(self, host, target, **filters):
        options = [f"-{value[-1]}" if name == "family" else f"--{name.replace('_', '-')}={value}"
                   for name, value in filters.items()]
        done = self.daemon.ctl("lookup", "--json", *options, *([target] if target else []), status=None)
        report = {"reason": "bad input"} if done.returncode == 2 else json.loads(done.stdout)
        self.assertEqual(outcome(lambda: host.lookup(target, **filters)), report.get("reason") or report["answers"][0],
                         (target, filters))

    def test_every_host_has_the_answers_and_reasons_of_the_daemons_json(self):
        for path in sorted(HOSTS.glob("*.json")):
            with self.subTest(path.stem):
                host = self.serve(path.stem)
                shown = json.loads(self.daemon.ctl("show", "--json").stdout)["answers"]
                self.assertEqual(json.dumps([each.as_dict() for each in host.show()]), json.dumps(shown))
                for target in {each[key] for each in shown for key in ("address", "netdev", "label", "mac", "device")
                               if each[key]}:
                    report = self.daemon.call("Lookup", target=target)
                    self.assertEqual(outcome(lambda: host.lookup(target)),
                                     report.get("reason") or report["answers"][0], target)
            self.daemon.stop()

    def test_targets_and_filters_mean_what_they_do_to_rdma_mapctl(self):
        host = self.serve("mlx5-roce")
        for target, filters in [(target, {}) for target in TARGETS] + FILTERS:
            with self.subTest(target, **filters):
                self.assert_as_ctl(host, target, **filters)

    def test_a_name_with_two_meanings_or_a_colon_or_an_exclusion(self):
        (self.tmp / "conf").write_text("exclude-devices = mlx5_1\n")
        host = self.serve(Recording("mlx5-roce").rename("ens1f0", "a:1").rename("mlx5_0", "a:1"),
                          "--config", self.tmp / "conf")
        with self.assertRaisesRegex(ValueError, r"a netdev \(--netdev\) or an RDMA device"):
            host.lookup("a:1")
        self.assertEqual(host.lookup("a:1:1").device, "a:1")
        self.assertEqual(outcome(lambda: host.lookup("mlx5_1")), "excluded")
        self.assert_as_ctl(host, None, device="a:1")

    def test_lists_are_those_of_rdma_mapctl(self):
        host = self.serve(Recording("mlx5-roce").rename("ens1f0.100", "lo,eno1").rename("ens1f0:1", "10.0.1.1:1"))
        for target in ("mlx5_1/1, 10.0.0.1:4420,ens1f0\r", "lo,eno1", "10.0.1.1:1,nothing", "fe80::%lo,eno1/64"):
            shown = json.loads(self.daemon.ctl("show", "--json", target, status=None).stdout)
            self.assertEqual([each.as_dict() for each in host.show(target)], shown["answers"])
            self.assertEqual(outcome(lambda: host.lookup_all(target)[0]), shown.get("reason") or shown["answers"][0])
        self.assert_as_ctl(host, "lo,eno1")
        self.assert_as_ctl(host, None, netdev="lo,eno1")
        self.assert_as_ctl(host, None, device="mlx5_1,mlx5_0")
        for text, call in (("use lookup_all", lambda: host.lookup("ens1f0,ens1f1")),
                           ("is one name", lambda: host.show("ens1f0,lo,eno1"))):
            self.assertRaisesRegex(ValueError, text, call)
        self.assertEqual(outcome(lambda: host.route("[fd00::9]:4420", source="[fd00:100::1]:1\r")), "no-route")

    def test_objects_of_ipaddress(self):
        host = self.serve("mlx5-roce")
        for target, text in ((ipaddress.ip_address("10.0.1.1"), "10.0.1.1"),
                             (ipaddress.ip_interface("10.0.0.2/24"), "10.0.0.2"),
                             (ipaddress.ip_address("fe80::77%ens1f1"), "fe80::77"),
                             (ipaddress.ip_network("10.0.1.0/24"), "10.0.1.1")):
            self.assertEqual(host.lookup(target).address, text)
        gid = ipaddress.ip_address("::ffff:10.0.1.1")
        self.assertEqual({host.lookup(gid=each, netdev=None).gid_index for each in (gid, gid.packed)}, {5})
        self.assertEqual({host.lookup("ens1f1", family=each).address for each in (6, socket.AF_INET6)},
                         {host.lookup("ens1f1", family="ipv6").address})

    def test_bad_input_is_named(self):
        host = self.serve("mlx5-roce")
        for error, text, call in (
                (TypeError, "needs a target", host.lookup),
                (TypeError, "not int", lambda: host.lookup(167772161)),
                (TypeError, "'transprot'", lambda: host.lookup("lo", transprot="roce")),
                (TypeError, "'gpu'", lambda: host.watch(gpu=0)),
                (TypeError, "consumer must be a str", lambda: host.env(["nccl", "ucx"])),
                (TypeError, "exclude must be .* not bytes", lambda: host.env("nccl", exclude=b"mlx5_0")),
                (TypeError, "device must be .* not list", lambda: host.env("nccl", device=["mlx5_0", "mlx5_1"])),
                (ValueError, "not a family", lambda: host.lookup(family=[4, 6])),
                (ValueError, "NUL", lambda: host.lookup("ens1f1\0x")),
                (ValueError, "empty", lambda: host.show("")),
                (TypeError, "gpu must be an int", lambda: host.rails(gpu="0")),
                (ValueError, "from 0", lambda: host.rails(numa=1 << 32)),
                (ValueError, "not both", lambda: host.rails(gpu=0, numa=0)),
                (ValueError, "not a GID", lambda: host.lookup(gid=b"short")),
                (ValueError, "not an IPv4 or IPv6", lambda: host.route("ens1f1")),
                (ValueError, "different families", lambda: host.route("10.0.0.9", source="fd00::1")),
                (ValueError, "timeout", lambda: host.watch(timeout=-1)),
                (ValueError, "closed", lambda: (host.close(), host.lookup("lo")))):
            with self.subTest(text), self.assertRaisesRegex(error, text):
                call()

    def test_no_answer_has_the_reason_and_the_message_and_crosses_processes(self):
        host = self.serve("iwarp")
        report = self.daemon.call("Lookup", target="10.4.8.1")
        for call in (host.lookup, host.lookup_all):
            with self.assertRaises(LookupError) as caught:
                call("10.4.8.1")
            error = pickle.loads(pickle.dumps(caught.exception))
            self.assertEqual((type(error), error.reason, str(error)),
                             (rdmamap.NoAnswer, "iwarp-stacked", f"{report['message']} (iwarp-stacked)"))
        self.assertEqual(pickle.loads(pickle.dumps(host.show())), host.show())
        self.assertEqual(host.lookup_all(), [each for each in host.show() if each.active])
        self.assertEqual(host.show("nothing"), [])

    def test_names_that_are_not_utf8_come_back_as_they_are(self):
        for spelled, name in {**ODD_NAMES, "e\\x5cx41": b"e\\x41"}.items():
            with self.subTest(spelled):
                host = self.serve(Recording("mlx5-roce").rename("mlx5_0", spelled))
                answer = host.lookup("10.0.0.1")
                self.assertEqual(os.fsencode(answer.device), name)
                self.assertEqual(host.lookup(answer.device), answer)
                self.assertEqual(answer.as_dict(), self.daemon.answers("10.0.0.1")[0])
            self.daemon.stop()

    def test_the_forms_that_verbs_wants(self):
        host = self.serve("mlx5-roce")
        answer = host.lookup("10.0.0.1")
        self.assertEqual((answer.gid_long, answer.ibv_mtu), ("0000:0000:0000:0000:0000:ffff:0a00:0001", 5))
        self.assertEqual(rdmamap.long_gid("fe80::1"), "fe80:0000:0000:0000:0000:0000:0000:0001")
        loopback, = host.show("127.0.0.1")
        self.assertEqual((loopback.gid_long, outcome(lambda: loopback.ibv_mtu)), (None, "no-mtu"))

    def test_a_map_outlives_its_daemon(self):
        host = self.serve("mlx4")
        self.daemon.kill()
        for call in (host.lookup, host.show, host.route, host.watch, lambda target: host.env("nccl", target),
                     lambda _: host.rails()):
            with self.assertRaisesRegex(rdmamap.NoMap, re.escape(str(self.daemon.directory))) as caught:
                call("10.3.0.1")
            self.assertEqual(caught.exception.reason, "no-map")
        self.serve("mlx5-roce")
        self.assertEqual(host.lookup("10.0.0.1").gid_index, 3)

    def test_threads_share_a_map_that_one_of_them_closes(self):
        host, seen = self.serve("mlx5-roce"), []

        def ask():
            while (found := outcome(lambda: host.lookup("ens1f1"))) != "bad input":
                seen.append(found["gid_index"])

        with ThreadPoolExecutor() as pool:
            askers = [pool.submit(ask) for _ in range(4)]
            try:
                wait_for(lambda: len(seen) > 500, "lookups")
            finally:
                host.close()
        self.assertEqual(({each.result() for each in askers}, set(seen)), ({None}, {5}))


class Watching(ModuleTest):
    def serve_with_config(self, host):
        (self.tmp / "conf").touch()
        return self.serve(host, "--config", self.tmp / "conf")

    def reload(self, text):
        (self.tmp / "conf").write_text(text)
        self.daemon.popen.send_signal(signal.SIGHUP)

    def test_the_events_are_those_of_rdma_mapctl(self):
        events = self.serve_with_config("mlx5-roce").watch(timeout=DEADLINE)
        theirs = self.spawn(BUILD / "rdma-mapctl", "--runtime-dir", self.daemon.directory, "watch", "--json")
        self.assertEqual([each.as_dict() for each in next(events).answers], json.loads(theirs.line())["answers"])
        kinds = set()
        for text in ("exclude-devices = mlx5_1\n", ""):
            self.reload(text)
            ours = [next(events), *events.read()]
            kinds |= {each.event for each in ours}
            self.assertCountEqual([{"event": each.event, "old": each.old and each.old.as_dict(),
                                    "new": each.new and each.new.as_dict(), "fields": list(each.fields)}
                                   for each in ours], [without_time(theirs.line()) for _ in ours])
            self.assertEqual([each.as_dict() for each in ours[0].answers], self.daemon.call("List")["answers"])
        self.assertEqual(kinds, {"added", "removed", "changed"})

    def test_it_goes_on_through_a_restart(self):
        events = self.serve("mlx4").watch("10.0.0.1", timeout=DEADLINE)
        self.assertEqual(next(events), rdmamap.Event("state"))
        self.daemon.kill()
        self.assertRegex(f"{(event := next(events)).event} {event.message}", "^no-map .*rdma-mapd")
        host = self.serve("mlx5-roce")
        self.assertEqual(next(events), rdmamap.Event("resync", answers=tuple(host.show("10.0.0.1"))))

    def test_in_an_event_loop(self):
        with self.serve_with_config("mlx4").watch("10.3.0.1") as events:
            self.assertEqual(([each.event for each in events.read()], events.read()), (["state"], []))
            self.reload("exclude-devices = mlx4_0\n")
            found = wait_for(lambda: select.select([events], [], [], DEADLINE)[0] and events.read(), "event")
            self.assertEqual([each.new.reason for each in found], ["excluded"])

    def test_it_ends_at_its_timeout_or_when_closed_and_leaves_no_descriptor(self):
        host = self.serve("mlx4")
        gc.collect()
        before = descriptors()
        self.assertEqual([each.event for each in host.watch(timeout=0.05)], ["state"])
        events = host.watch()
        host.close()
        self.assertEqual(next(events).event, "state")
        with ThreadPoolExecutor() as pool:
            rest = pool.submit(list, events)
            events.close()
            self.assertEqual(rest.result(DEADLINE), [])
        self.assertEqual(descriptors(), before)

    def test_ctrl_c_interrupts_it(self):
        self.serve("mlx4")
        watcher = self.spawn(sys.executable, "-uc", "import rdmamap, signal\n"
                             "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
                             "for event in rdmamap.watch(): print(event.event)",
                             env={"RDMAMAP_RUNTIME_DIR": str(self.daemon.directory)})
        self.assertEqual(watcher.line(), "state")
        wait_for(lambda: state_of(watcher) == "S", "sleep")
        watcher.popen.send_signal(signal.SIGINT)
        self.assertEqual(watcher.wait(), -signal.SIGINT)
        self.assertIn("KeyboardInterrupt", watcher.log())


class Settings(ModuleTest):
    def test_they_are_those_of_rdma_mapctl(self):
        host = self.serve("gpu-node-a")
        logging.disable()
        self.addCleanup(logging.disable, logging.NOTSET)
        found = []
        for words, arguments, options in (
                ("nccl", ["nccl"], {}),
                ("nccl,ucx 10.8.0.0/23 -4", ["nccl,ucx", ipaddress.ip_network("10.8.0.0/23")], {"family": 4}),
                ("nccl --gpu 0", ["nccl"], {"gpu": 0, "numa": None}),
                ("nccl 10.8.0.0/16 --gid-by range --exclude mlx5_0 --exclude mlx5_3", ["nccl", "10.8.0.0/16"],
                 {"gid_by": "range", "exclude": {"mlx5_0", "mlx5_3"}})):
            found.append(host.env(*arguments, **options))
            self.assertEqual(found[-1], json.loads(self.daemon.ctl("env", "--json", *words.split()).stdout)["settings"])
        self.assertEqual(len({each["NCCL_IB_HCA"] for each in found}), 4)
        self.assertNotIn("NCCL_IB_HCA", os.environ)

    def test_what_was_left_out_is_logged(self):
        host = self.serve("ib-and-roce")
        with self.assertLogs("rdmamap", "WARNING") as logs:
            host.env("nccl")
        self.assertEqual([f"rdma-mapctl: {each.getMessage()}" for each in logs.records],
                         self.daemon.ctl("env", "nccl").stderr.splitlines())

    def test_a_second_call_changes_nothing(self):
        self.serve("rails/eight-ib")
        twice = "import os, rdmamap\nfor _ in 1, 2:\n os.environ.update(new := rdmamap.env('nccl'))\n print(new)"
        first, second = self.python(twice, NCCL_IB_HCA="^mlx5_1").splitlines()
        self.assertEqual((second, "mlx5_0:1,mlx5_2:1" in first), (first, True))

    def test_a_degraded_host(self):
        host = self.serve("rails/one-card-dark")
        self.assertEqual(outcome(lambda: host.env("nccl", allow_degraded=False)), "rail-down")
        with self.assertLogs("rdmamap", "WARNING"):
            self.assertEqual(host.env("nccl", allow_degraded=True)["NCCL_IB_HCA"].count(","), 6)

    def test_refusals_and_bad_input(self):
        host = self.serve("mlx5-roce")
        self.assertEqual(outcome(lambda: host.env("nccl", "10.0.0.1", expect=2)), "too-few-ports")
        self.assertEqual(outcome(lambda: host.env("nccl", "--help")), "not-found")
        for consumer, text in (("nickel", "unknown consumer"), ("perftest", "set up with options")):
            with self.assertRaisesRegex(ValueError, text):
                host.env(consumer, "10.0.0.1")

    def test_a_value_has_the_bytes_of_the_name(self):
        host = self.serve(Recording("mlx5-roce").rename("mlx5_0", "d\\xff\\xfe"))
        self.assertEqual(os.fsencode(host.env("nccl", "10.0.0.1")["NCCL_IB_HCA"]), b"=d\xff\xfe:1")


class Rails(ModuleTest):
    def test_they_are_those_of_env_on_every_host(self):
        for path in sorted([*HOSTS.glob("*.json"), *HOSTS.glob("rails/*.json")]):
            with self.subTest(path.stem):
                host = self.serve(str(path.relative_to(HOSTS).with_suffix("")))
                rows = json.loads(self.daemon.ctl("--brief", "--json").stdout)["answers"]
                told = json.loads(self.daemon.ctl("env", "--json", "ucx", status=None).stdout)
                try:
                    ports = [(each.device, each.port) for each in host.rails()]
                except rdmamap.NoAnswer as error:
                    self.assertEqual(error.reason, told["reason"])
                else:
                    self.assertCountEqual(
                        ports, [(row["device"], row["port"]) for row in rows if row["role"] == "rail"])
                    self.assertEqual(ports if told["answers"] else [],
                                     [(each["device"], each["port"]) for each in told["answers"]])
            self.daemon.stop()

    def test_those_near_a_gpu_or_of_a_numa_node(self):
        host = self.serve("gpu-node-a")
        self.assertEqual([each.address for each in host.rails(gpu=2)], ["10.8.2.1"])
        self.assertEqual([each.address for each in host.rails(gpu=0)], ["10.8.0.1"])
        self.assertEqual([each.numa_node for each in host.rails(numa=1)], [1] * 4)
        self.assertEqual(outcome(lambda: host.rails(gpu=99)), "not-found")

    def test_a_lost_rail(self):
        host = self.serve("rails/one-card-dark")
        self.assertRaisesRegex(rdmamap.NoAnswer, r"mlx5_7:1.*\(rail-down\)", host.rails)
        self.assertEqual(len(host.rails(allow_degraded=True)), 7)

    def test_the_declaration_and_more_rails_than_usual(self):
        (self.tmp / "conf").write_text("[rails]\n" + "".join(f"use = mlx5_{number}\n" for number in range(2, 42)))
        self.assertEqual(len(self.serve("forty-vfs", "--config", self.tmp / "conf").rails()), 40)

    def test_the_answer_is_in_the_partition_that_a_job_needs(self):
        self.assertEqual({(each.pkey, each.pkey_index) for each in self.serve("limited-pkey").rails()}, {(0x8042, 1)})


EVERY_CALL = """
import os, rdmamap
host, events = rdmamap.Map(), rdmamap.watch("ens1f1")
print(host.lookup("10.0.0.1").gid_index, rdmamap.lookup("mlx5_1:1").gid_long[-9:], next(events).event,
      rdmamap.env("nccl", "10.0.0.1")["NCCL_IB_HCA"], flush=True)
if os.fork() == 0:
    for call in (lambda: host.lookup("10.0.1.1").gid_index, lambda: host.route("10.0.0.9"), lambda: next(events)):
        try:
            print(call())
        except Exception as error:
            print(type(error).__name__)
else:
    assert os.wait()[1] == 0
"""
FAILURE = """
import rdmamap
try:
    rdmamap.%s
except rdmamap.NotInstalled as error:
    print(error)
"""


class Package(ModuleTest):
    def test_every_call_and_a_forked_child(self):
        self.serve("mlx5-roce")
        for python in PYTHONS:
            self.assertEqual(self.python(EVERY_CALL, python=python).split(),
                             ["3", "0a00:0101", "state", "=mlx5_0:1", "5", "NoAnswer", "RuntimeError"], python)

    def test_the_syntax_is_that_of_python_3_8(self):
        for path in [*ROOT.glob("python/rdmamap/*.py"), *ROOT.glob("examples/*.py")]:
            self.assertTrue(ast.parse(path.read_text(), feature_version=(3, 8)).body, path)

    def test_the_structs_and_enums_are_those_of_the_interface(self):
        promised = (ROOT / "tests/interface/baseline.txt").read_text()
        for name in ("Answer", "Hop", "RailsFilter", "Why"):
            struct = getattr(rdmamap._native, name)
            members = re.findall(rf"(?mi)^struct rdmamap_{name.replace('sF', 's_F')}: (\w+) at (\d+)", promised)
            self.assertEqual({member: getattr(struct, member).offset for member, _ in struct._fields_},
                             {member: int(offset) for member, offset in members})
        for choice, words in rdmamap._native.CHOICES.items():
            name_of = ctypes.CDLL(BUILD / "librdmamap.so")[f"rdmamap_{choice}_name"]
            name_of.restype = ctypes.c_char_p
            self.assertEqual(words, {value: name_of(value).decode() for value in range(32) if name_of(value)})

    def test_in_the_source_tree_it_uses_the_build(self):
        self.serve("mlx5-roce")
        shutil.copytree(ROOT / "python", self.tmp / "tree/python")
        (self.tmp / "tree/src").symlink_to(ROOT / "src")
        (self.tmp / "tree/build").symlink_to(BUILD)
        self.assertEqual(self.python(EVERY_CALL, PYTHONPATH=str(self.tmp / "tree/python"), RDMAMAP_LIBRARY="",
                                     RDMAMAP_MAPCTL="", PATH="").split()[:4], ["3", "0a00:0101", "state", "=mlx5_0:1"])

    def test_what_is_missing_is_named_at_the_call_and_not_at_the_import(self):
        self.assertRegex(self.python(FAILURE % "lookup('lo')", RDMAMAP_LIBRARY="/none/librdmamap.so.1"),
                         r"^Cannot load librdmamap: /none/librdmamap.so.1: .*RDMAMAP_LIBRARY.* \(not-installed\)")
        self.assertIn("undefined symbol: rdmamap_open", self.python(FAILURE % "show()", RDMAMAP_LIBRARY="libc.so.6"))
        self.assertRegex(self.python(FAILURE % "env('nccl')", RDMAMAP_MAPCTL="/none/rdma-mapctl"),
                         "^Cannot run /none/rdma-mapctl: No such file")

    def test_an_rdma_mapctl_of_another_release_is_refused(self):
        (other := self.tmp / "rdma-mapctl").write_text(
            """#!/bin/sh\necho '{"settings": {"NCCL_IB_HCA": "mlx5_0"}, "arguments": [], "notes": []}'\n""")
        other.chmod(0o755)
        self.assertRegex(self.python(FAILURE % "env('nccl')", RDMAMAP_MAPCTL=str(other)),
                         r"another release .* lacks choices, left_out\. .*RDMAMAP_MAPCTL.* \(not-installed\)")
