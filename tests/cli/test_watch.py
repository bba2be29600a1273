"""watch TARGET -- COMMAND. A daemon replays a host, and its answers change with what it excludes."""

import json
import os
import pty
import signal
import sys
import time
from datetime import datetime
from pathlib import Path

from support.harness import CTL, HOSTS, ROOT, ctl, ctl_json, run, wait_equal, wait_for
from support.recorded import ODD_NAMES, RecordedTest, Recording

BOND = HOSTS / "bond-across-cards.json"
ADDRESS = "10.1.0.2"
TELL = 'echo "$RDMAMAP_EVENT $RDMAMAP_OLD_DEVICE>$RDMAMAP_DEVICE $RDMAMAP_OLD_REASON>$RDMAMAP_REASON"'
START, TO_BACKUP = "state >mlx5_1 >", "changed mlx5_1>mlx5_0 >backup-member"


def variables(*arguments, **options):
    pairs = (each.split("=", 1) for each in ctl(*arguments, "--", "env", "-0", **options).stdout.split("\0")[:-1])
    return {name.removeprefix("RDMAMAP_"): value for name, value in pairs
            if name.startswith("RDMAMAP_") and not name.startswith("RDMAMAP_TEST_")}


class Replay(RecordedTest):
    def watch(self, *arguments, **options):
        return ctl("--replay", BOND, "watch", *arguments, **options)

    def test_a_filter_is_no_target_for_a_command(self):
        self.assertIn("A command needs a target", self.watch("-4", "--", "/bin/true", status=2).stderr)

    def test_the_variables_are_lookups_fields_and_none_is_inherited(self):
        names = list(ctl_json("--replay", BOND, "lookup", ADDRESS)["answers"][0])
        values = ctl("--replay", BOND, "lookup", ADDRESS, "-o", ",".join(names)).stdout.split()
        expected = {"EVENT": "state", "TARGET": ADDRESS, "FIELDS": "", "MESSAGE": "",
                    **{name.upper(): "" if value == "-" else value for name, value in zip(names, values)},
                    **{f"OLD_{name.upper()}": "" for name in names}}
        stale = {f"RDMAMAP_{name}": "stale" for name in expected}
        self.assertEqual(variables("--replay", BOND, "watch", ADDRESS, env={**stale, "RDMAMAP_CONFIG": os.devnull}),
                         {**expected, "CONFIG": os.devnull})
        self.assertEqual((expected["DEVICE"], expected["STATE"]), ("mlx5_1", "active"))
        page = (ROOT / "man/rdma-mapctl-watch.8").read_text()
        for name in ("EVENT", "TARGET", "FIELDS", "MESSAGE"):
            self.assertIn(f"RDMAMAP_{name}", page)

    def test_filters_and_no_answer(self):
        told = variables("--replay", BOND, "watch", "bond0", "-6", "--device", "mlx5_0")
        self.assertEqual((told["ADDRESS"], told["STATE"]), ("fe80::ff:fe00:1001", "standby"))
        told = variables("--replay", BOND, "watch", "10.9.9.9")
        self.assertEqual((told["DEVICE"], told["STATE"], told["REASON"], told["MESSAGE"]),
                         ("", "", "not-local", ctl_json("--replay", BOND, "lookup", "10.9.9.9", status=1)["message"]))

    def test_names_and_arguments_stay_text(self):
        for spelling, name in ODD_NAMES.items():
            replay = self.replay(Recording("bond-across-cards").rename("bond0", spelling))
            told = variables(*replay, "watch", ADDRESS, prefix=("env", "-C", self.tmp))
            self.assertEqual(os.fsencode(told["NETDEV"]), name)
        self.assertFalse((self.tmp / "ran").exists())
        words = ("$RDMAMAP_DEVICE", "a b;*", "--", "--json", "--help", "")
        self.assertEqual(self.watch(ADDRESS, "--", "printf", "[%s]", *words).stdout,
                         "".join(f"[{word}]" for word in words))

    def test_dashes_before_the_target_only_end_the_options(self):
        plain = self.watch("-o", "device", ADDRESS).stdout
        self.assertIn("present mlx5_1", plain)
        for words in (("--", ADDRESS), (ADDRESS, "--"), ("--netdev", "bond0", "--", ADDRESS)):
            self.assertEqual(self.watch("-o", "device", *words).stdout, plain)
        self.assertEqual(self.watch("--", "-odd", "--", "printenv", "RDMAMAP_TARGET").stdout, "-odd\n")
        self.assertIn("[TARGET [-- COMMAND...]]", self.watch("--", "echo", "a", status=2).stderr)
        self.assertEqual(self.watch("10.0.0.0/99", "--", "echo", "ran", status=2).stdout, "")

    def test_the_status_is_the_commands(self):
        self.assertIn("sh failed with status 7", self.watch(ADDRESS, "--", "sh", "-c", "exit 7", status=7).stderr)
        self.watch(ADDRESS, "--", "sh", "-c", "exit 7", status=7, prefix=("env", "--ignore-signal=CHLD"))
        self.assertIn("signal 9", self.watch(ADDRESS, "--", "sh", "-c", "kill -9 $$", status=137).stderr)
        self.assertIn("cannot run no-such: No such", self.watch(ADDRESS, "--", "no-such", status=127).stderr)
        (script := self.tmp / "script").write_text("echo ran\n")
        self.assertIn("Permission denied", self.watch(ADDRESS, "--", script, status=126).stderr)
        script.chmod(0o755)
        done = self.watch(ADDRESS, "--", script, status=126)
        self.assertEqual((done.stdout, "#! line" in done.stderr), ("", True))

    def test_the_command_gets_no_descriptor_and_no_blocked_signal(self):
        for command in (("ls", "/proc/self/fd"), ("grep", "SigBlk", "/proc/self/status")):
            self.assertEqual(self.watch(ADDRESS, "--", *command).stdout, run(*command).stdout)


class Changes(RecordedTest):
    def setUp(self):
        super().setUp()
        (self.tmp / "conf").write_text("")
        self.start()

    def start(self):
        self.daemon = self.start_daemon("--replay", BOND, "--config", self.tmp / "conf")

    def exclude(self, devices):
        (self.tmp / "conf").write_text(f"exclude-devices = {devices}")
        self.daemon.popen.send_signal(signal.SIGHUP)
        left = {"mlx5_1": ("mlx5_0",), "*": None}.get(devices, ("mlx5_1",))
        wait_equal(lambda: self.daemon.best(ADDRESS, "device"), left)

    def command(self, *words):
        return (CTL, "--runtime-dir", self.daemon.directory, "watch", ADDRESS, *words)

    def watch(self, script=TELL, *options, prefix=()):
        return self.spawn(*prefix, *self.command(*options, "--", "sh", "-c", script))

    def test_each_change_of_the_best_answer_and_no_other(self):
        watch, fields = self.watch(), self.watch('echo "$RDMAMAP_FIELDS"')
        self.assertEqual((watch.line(), fields.line()), (START, ""))
        self.exclude("mlx5_0")
        wait_equal(lambda: {each["device"] for each in self.daemon.answers(ADDRESS)}, {"mlx5_1"})
        self.assertRaisesRegex(AssertionError, "no line", watch.line, 0.3)
        self.exclude("mlx5_1")
        self.assertEqual(watch.line(), TO_BACKUP)
        self.assertRegex(fields.line(), "^lower_netdev,device,ibdev_index,.*state,reason")
        self.exclude("*")
        self.assertEqual(watch.line(), "removed mlx5_0> backup-member>excluded")
        self.exclude("none")
        self.assertEqual((watch.line(), watch.log()), ("added >mlx5_1 excluded>", ""))

    def test_json_and_fields_come_before_each_run(self):
        as_json, as_fields = self.watch(TELL, "--json"), self.watch(TELL, "-o", "device")
        state = json.loads(as_json.line())
        del state["time"]
        self.assertEqual((state, as_json.line()),
                         ({"event": "state", "answers": self.daemon.answers(ADDRESS)[:1]}, START))
        self.assertEqual([as_fields.line() for _ in range(3)], ["state", "present mlx5_1", START])
        self.exclude("mlx5_1")
        change = json.loads(as_json.line())
        self.assertEqual((change["event"], change["old"]["device"], change["new"]["device"], as_json.line()),
                         ("changed", "mlx5_1", "mlx5_0", TO_BACKUP))
        self.assertEqual((as_fields.line(), as_fields.line()), ("changed mlx5_0", TO_BACKUP))

    def test_each_line_of_json_has_its_time_in_utc(self):
        before = time.time()
        watch = self.spawn("env", "TZ=Asia/Tokyo", CTL, "--runtime-dir", self.daemon.directory, "watch", "--json")
        events = [json.loads(watch.line())]
        self.exclude("mlx5_1")
        events.append(json.loads(watch.line()))
        self.assertEqual([each["event"] == "state" for each in events], [True, False])
        for each in events:
            self.assertRegex(each["time"], r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$")
            seconds = datetime.strptime(each["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
            self.assertTrue(before - 0.001 <= seconds <= time.time(), each["time"])

    def test_a_slow_command_runs_alone_and_skips_to_the_present(self):
        watch = self.watch(f"{TELL}; read -r word; echo $word")
        self.assertEqual(watch.line(), START)
        for devices in ("*", "none", "*", "mlx5_1"):
            self.exclude(devices)
        self.assertEqual((watch.ask("first"), watch.line()), ("first", TO_BACKUP))
        for devices in ("none", "mlx5_1"):
            self.exclude(devices)
        self.assertEqual(watch.ask("second"), "second")
        self.assertRaisesRegex(AssertionError, "no line", watch.line, 0.3)
        self.exclude("*")
        self.assertEqual((watch.line(), watch.ask("third")), ("removed mlx5_0> backup-member>excluded", "third"))

    def test_a_storm_is_merged_and_does_not_starve_the_command(self):
        (runs := self.tmp / "runs").touch()
        self.watch(f'echo "$RDMAMAP_OLD_DEVICE>$RDMAMAP_DEVICE" >>{runs}')
        wait_for(runs.read_text, "first run")
        changes, end = 0, time.monotonic() + 30
        while changes < 40 or runs.read_text().count("\n") < 2:
            self.assertLess(time.monotonic(), end)
            self.exclude(("mlx5_1", "*")[changes % 2])
            changes += 1
        self.exclude("none")
        wait_for(lambda: runs.read_text().endswith(">mlx5_1\n"), "last run")
        told = [line.split(">") for line in runs.read_text().splitlines()]
        self.assertEqual([old for old, _ in told[1:]], [new for _, new in told[:-1]])
        self.assertLess(len(told), changes)

    def test_a_daemons_restart_is_no_change(self):
        watch = self.watch()
        self.assertEqual(watch.line(), START)
        for turn, text in enumerate(("", "exclude-devices = mlx5_1"), 1):
            self.daemon.kill()
            wait_equal(lambda: watch.log().count("waits until there is a map"), turn)
            (self.tmp / "conf").write_text(text)
            self.start()
            wait_equal(lambda: watch.log().count(": there is a map again"), turn)
        self.assertEqual(watch.line(), TO_BACKUP)
        self.daemon.kill()
        self.assertEqual(run(*self.command("--", "echo", "ran"), status=3).stdout, "")

    def test_a_command_that_fails_or_is_missing_for_a_while(self):
        run(*self.command("--", script := self.tmp / "script"), status=127)
        script.write_text(f"#!/bin/sh\n{TELL}\nexit 5\n")
        script.chmod(0o755)
        watch = self.spawn(*self.command("--", script))
        wait_for(lambda: "script failed with status 5" in watch.log(), "complaint")
        script.rename(self.tmp / "away")
        self.exclude("mlx5_1")
        wait_for(lambda: f"cannot run {script}" in watch.log(), "complaint")
        (self.tmp / "away").rename(script)
        self.assertEqual((watch.line(), watch.line()), (START, TO_BACKUP))

    def test_a_signal_reaches_the_command_which_ends_first(self):
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            default = ("env", "--default-signal")
            watch = self.watch(f"trap 'echo got; read -r word; echo $word; exit' {number.value}; echo $$; "
                               "while :; do sleep 0.02; done", prefix=default)
            child = Path("/proc", watch.line())
            watch.popen.send_signal(number)
            self.assertEqual((watch.line(), watch.popen.poll()), ("got", None))
            self.assertEqual((watch.ask("done"), watch.wait(), child.exists()), ("done", -number, False))
            idle = self.watch(prefix=default)
            idle.line()
            idle.popen.send_signal(number)
            self.assertEqual(idle.wait(), -number)

    def test_an_ignored_signal_stays_ignored(self):
        watch = self.watch(f"{TELL}; read -r word; echo $word", prefix=("nohup",))
        watch.line()
        watch.popen.send_signal(signal.SIGHUP)
        self.exclude("mlx5_1")
        self.assertEqual((watch.ask("first"), watch.line(), watch.ask("second")), ("first", TO_BACKUP, "second"))

    def test_a_terminals_interrupt_arrives_once(self):
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, terminal)
        count = ("import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [2, 15]); print('ready', flush=True)\n"
                 "while (got := s.sigwaitinfo([2, 15])).si_signo == 2: print(got.si_pid, flush=True)")
        watch = self.spawn("env", "--default-signal", "sh", "-c", f'exec setsid --ctty "$@" <{os.ttyname(terminal)}',
                           "sh", *self.command("--", sys.executable, "-c", count))
        watch.line()
        watch.popen.send_signal(signal.SIGSTOP)
        os.write(master, b"\x03")
        self.assertEqual(watch.line(), "0")
        watch.popen.send_signal(signal.SIGCONT)
        self.assertEqual((watch.stop(), watch.popen.stdout.read()), (-signal.SIGTERM, b""))
