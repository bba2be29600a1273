"""The programs of the first release, of today and of a later one, each with those of the others."""

import itertools
import json
import shutil
import signal

from support.harness import BUILD, HOSTS, Daemon, run, wait_equal
from support.listening import TCP_PORT, Listend, ListeningTest
from support.network import NetworkTest, ip, veth
from support.recorded import Recording
from support.releases import TOOL, cut_to, first_release, later_release

RELEASES = {}


def setUpModule():
    RELEASES.update(first=first_release(), today=BUILD, later=later_release())


def added_words(writer, reader, library=None, path_mtu=4096):
    """What the tool prints of the fields that came after the first release.

    Today's are path_mtu and two that these hosts lack; the later ones are 7 and "xxx". What the
    writer lacks is -1 or an empty text, or zeros through a library that lacks it too.
    """
    def has(release, fields):
        return list(RELEASES).index(release) >= list(RELEASES).index(fields)

    words = ""
    for fields, written, blank, zeros in (("today", f" {path_mtu} -1 -1", " -1 -1 -1", " 0 0 0"),
                                          ("later", f" 7 {0x787878}", " -1 0", " 0 0")):
        if has(reader, fields):
            words += written if has(writer, fields) else blank if has(library or reader, fields) else zeros
    return words


class Releases(ListeningTest, NetworkTest):
    def daemon(self, release, *arguments):
        daemon = Daemon(self.tmp / release, *arguments, build=RELEASES[release])
        self.addCleanup(daemon.close)
        return daemon

    def ask(self, release, *arguments, status=0):
        return json.loads(run(RELEASES[release] / "rdma-mapctl", "--json", *arguments,
                              status=status).stdout)

    def test_each_library_reads_each_daemon(self):
        for writer in RELEASES:
            daemon = self.daemon(writer, "--replay", HOSTS / "mlx5-roce.json")
            for reader, build in RELEASES.items():
                with self.subTest(daemon=writer, library=reader):
                    self.assertEqual(
                        self.spawn(build / TOOL, daemon.directory).ask("lookup 10.0.1.1"),
                        "10.0.1.1 ens1f1 mlx5_1 5 02:00:00:00:09:04" + added_words(writer, reader))

    def test_a_later_program_with_an_older_library(self):
        for writer, library in itertools.product(RELEASES, ("first", "today")):
            with self.subTest(daemon=writer, library=library):
                daemon = self.daemon(writer, "--replay", HOSTS / "mlx5-roce.json")
                program = self.spawn(RELEASES["later"] / TOOL, daemon.directory,
                                     env={"LD_LIBRARY_PATH": str(RELEASES[library])})
                self.assertEqual(program.ask("lookup 10.0.1.1").split(" ", 5)[5],
                                 added_words(writer, "later", library).strip())
                daemon.stop()

    def test_each_rdma_mapctl_reads_each_daemon(self):
        replay = ("--replay", HOSTS / "gpu-node-a.json")
        rows, host = self.ask("first", *replay, "show")["answers"], self.ask("first", *replay, "record")
        for writer in RELEASES:
            named = ("--runtime-dir", self.daemon(writer, *replay).directory)
            for reader in RELEASES:
                with self.subTest(daemon=writer, mapctl=reader):
                    shown = self.ask(reader, *named, "show")["answers"]
                    self.assertEqual([{key: row[key] for key in rows[0]} for row in shown], rows)
                    self.assertEqual(cut_to(self.ask(reader, *named, "record"), host), host)
                    if reader == "later":
                        self.assertEqual({(row["later"], row["later_text"]) for row in shown},
                                         {(7, "xxx") if writer == "later" else (None, None)})

    def test_each_library_loads_each_plugin(self):
        ip(veth("e0", "10.0.0.1/24"))
        for writer, reader in itertools.product(RELEASES, repeat=2):
            with self.subTest(plugin=writer, library=reader):
                mixed = self.tmp / f"{writer}-{reader}"
                shutil.copytree(RELEASES[writer] / "rdmamap", mixed / "rdmamap")
                shutil.copy(RELEASES[reader] / "librdmamap.so.1", mixed)
                client = self.spawn(BUILD / "tests/tools/client", env={"LD_LIBRARY_PATH": str(mixed)})
                self.assertEqual(client.ask("lookup 10.0.0.1 2"), "1 - -1 -1 10.0.0.1")
                with open(f"/proc/{client.pid}/maps") as maps:
                    self.assertIn(f"{mixed}/rdmamap/scan.so", maps.read())

    def test_each_worker_takes_the_offers_of_each_rdma_listend(self):
        ip(veth("e0", "10.0.0.1/24") + "link set e0 address 02:00:00:00:00:01")
        for writer, build in RELEASES.items():
            directory = self.daemon(writer).directory
            listend = Listend(directory, "--tcp-port", TCP_PORT, build=build)
            self.addCleanup(listend.close)
            for reader in RELEASES:
                with self.subTest(listend=writer, worker=reader):
                    worker = self.spawn(RELEASES[reader] / TOOL, directory)
                    self.assertEqual(worker.ask(f"join {TCP_PORT}"), "open")
                    self.tcp("10.0.0.1")
                    self.assertEqual(worker.ask("next"),
                                     "10.0.0.1 e0 - -1 02:00:00:00:00:01" + added_words(writer, reader, path_mtu=-1))
                    worker.kill()
                    listend.wait_workers(0, TCP_PORT)
            listend.stop()

    def test_explain_follows_the_configuration_of_each_daemon(self):
        config = self.tmp / "conf"
        for writer in RELEASES:
            with self.subTest(daemon=writer):
                config.write_text("exclude-netdevs = ens2\n")
                host = Recording("bond-across-cards").save(self.tmp / "host.json")
                daemon = self.daemon(writer, "--replay", host, "--config", config)
                question = ("today", "--runtime-dir", daemon.directory, "explain", "10.1.0.2")
                told = self.ask(*question, status=1)
                self.assertEqual((told["steps"][-1]["step"], told["commands"]), ("configuration", []))
                config.write_text("prefer-gid-type = roce-v1\n")
                daemon.popen.send_signal(signal.SIGHUP)
                wait_equal(lambda: daemon.best("10.1.0.2", "gid_type"), ("roce-v1",))
                self.assertEqual([other["rule"] for other in self.ask(*question)["others"]],
                                 ["gid-type", "state"])

    def test_todays_scan_reads_what_the_first_release_reads(self):
        ip(veth("e0", "10.0.0.1/24", "10.0.0.2/24 label e0:db", "10.0.1.1 peer 10.0.1.2/32",
                "10.0.2.1 peer 0.0.0.0/32", "10.0.3.1/24 preferred_lft 0", "fd00::1/64",
                "fd00:1::1 peer fd00:1::2/128", "fd00:2::1/64 preferred_lft 0")
           + "link add e1 type veth peer name e1p\nlink set e1 up\naddr add fd00:3::1/64 dev e1\n")
        rules = ["from 10.0.0.0/24 table 100 pref 10", "oif e0 table 4000000000 pref 4000000000",
                 "to 10.9.0.0/16 prohibit pref 12", "from fd00::1 oif e0 table 300 pref 13"]
        for rule in rules:
            family = "-6" if "fd00" in rule else "-4"
            run("ip", family, "rule", "add", *rule.split())
            self.addCleanup(run, "ip", family, "rule", "del", *rule.split())

        def record(release):
            return {**self.ask(release, "--direct", "record"), "recorded_at": None}

        def agree():
            first = record("first")
            return cut_to(record("today"), first) == first

        wait_equal(agree, True)
        host = record("today")
        self.assertIn({"family": "ipv4", "priority": 10, "table": 100, "source": "10.0.0.0",
                       "source_len": 24}, host["rules"])
        self.assertEqual({address["address"]: address["peer"] for address in host["addresses"]
                          if "peer" in address}, {"10.0.1.1": "10.0.1.2", "fd00:1::1": "fd00:1::2"})
