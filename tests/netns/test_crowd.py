"""A host with many addresses that no RDMA port carries: the files of its map, and the readers that map them."""

import json
import os
import re
import sys
from pathlib import Path

from support.harness import BUILD, ctl, run, wait_equal, wait_for
from support.network import NetworkTest, churn, ip, numbered, veth
from support.reference import CLIENT

MOST_GUARDED = 16


def found(address):
    return f"1 - -1 -1 {address}"


def mapped_crowds(client):
    return set(re.findall(r"/(crowd-\w+)", Path(f"/proc/{client.pid}/maps").read_text()))


class Crowd(NetworkTest):
    def setUp(self):
        super().setUp()
        ip(veth("e0", "10.0.0.1/24") + veth("full") + "link set full addrgenmode none ; addr flush dev full\n"
           + numbered(500, "full"))
        self.daemon = self.start_daemon()
        self.client = self.spawn(CLIENT, self.daemon.directory)

    def crowds(self):
        return {path.name for path in self.daemon.directory.glob("crowd-*")}

    def add(self, address, netdev, client=None):
        ip(f"addr add {address}/32 dev {netdev}")
        wait_equal(lambda: (client or self.client).ask(f"lookup {address} 2"), found(address))

    def test_its_file_is_written_only_when_it_changes(self):
        path, = self.daemon.directory.glob("crowd-*")
        before = path.stat().st_ino
        self.add("10.0.0.2", "e0")
        self.assertEqual(path.stat().st_ino, before)
        self.add("10.3.0.1", "full")
        wait_for(lambda: len(names := self.crowds()) == 1 and path.name not in names, "one new crowd")
        ip("addr flush dev full")
        wait_equal(self.crowds, set())
        self.assertEqual(self.client.ask("lookup 10.2.0.1 2"), "0")

    def test_the_daemon_and_a_scan_agree(self):
        def addresses(*source):
            return json.loads(ctl(*source, "record").stdout)["addresses"]

        ip("addr add fd00::1/64 dev full nodad ; addr add fd00::2/64 dev e0 nodad ; addr add 10.2.0.7/32 dev e0")
        self.add("10.3.0.1", "fullp")
        wait_for(lambda: addresses("--runtime-dir", self.daemon.directory) == addresses("--direct"), "equal addresses")
        answers = self.daemon.call("List", target="10.2.0.7")["answers"]
        self.assertEqual([(each["netdev"], each["ambiguous"]) for each in answers], [("e0", True), ("full", True)])

    def test_only_a_question_about_addresses_without_a_port_loads_it(self):
        self.assertEqual([self.client.ask("lookup 10.2.0.1"), self.client.ask("status")], ["0", "daemon"])
        self.assertEqual(mapped_crowds(self.client), set())
        for question, answer in (("lookup 10.2.0.1 2", found("10.2.0.1")), ("local 10.2.0.1", "1 "),
                                 ("why 10.2.0.1", "no-rdma-device")):
            client = self.spawn(CLIENT, self.daemon.directory)
            client.ask("lookup 10.2.0.1")
            self.assertIn(answer, client.ask(question))
            self.assertEqual(len(mapped_crowds(client)), 1)

    def test_readers_leave_a_mapped_file_before_it_can_be_cut_short(self):
        self.assertEqual(self.client.ask("lookup 10.2.0.1 2"), found("10.2.0.1"))
        name, = mapped_crowds(self.client)
        path = self.daemon.directory / name
        old = path.with_name("old")
        os.link(path, old)
        readers = self.spawn(BUILD / "tests/tools/readers", self.daemon.directory, 2, 2)
        wait_for(lambda: int(readers.ask("").split()[3]) >= 4, "readers")
        writer = self.spawn(sys.executable, "-c", "import os, sys; os.truncate(sys.argv[1], 200)", path)
        wait_for(lambda: not path.samefile(old), "a new file")
        self.add("10.0.0.2", "e0")
        self.assertIsNone(writer.popen.poll())
        self.assertEqual(old.read_bytes(), path.read_bytes())
        self.assertNotIn(f" {old.stat().st_ino} ", Path(f"/proc/{self.client.pid}/maps").read_text())
        self.assertEqual(readers.ask("").split()[1:3], ["0", "0"])
        old.rename(path)
        client = self.spawn(CLIENT, self.daemon.directory)
        self.assertEqual(client.ask("lookup 10.2.0.1 2"), found("10.2.0.1"))
        self.assertEqual(mapped_crowds(client), set())

    def test_a_damaged_file_gives_an_error_until_the_next_change_of_the_map(self):
        ip("addr flush dev full\n" + numbered(20, "full"))
        wait_equal(lambda: len(self.daemon.call("List", target="full")["answers"]), 20)
        path, = self.daemon.directory.glob("crowd-*")
        os.truncate(path, 200)
        self.assertEqual(self.client.ask("lookup 10.2.0.1 2"), "EBADMSG")
        self.assertIn("cut short", self.daemon.ctl("lookup", "10.2.0.1", status=3).stderr)
        self.add("10.0.0.2", "e0")
        self.assertEqual(self.client.ask("lookup 10.2.0.1 2"), found("10.2.0.1"))

    def test_idle_readers_cannot_fill_a_small_file_system(self):
        path, = self.daemon.directory.glob("crowd-*")
        size = 3 * path.stat().st_size
        self.daemon.kill()
        run("mount", "-t", "tmpfs", "-o", f"size={size}", "none", self.daemon.directory)
        self.addCleanup(run, "umount", "--lazy", self.daemon.directory)
        self.daemon = self.start_daemon()
        for number in range(6):
            self.add(f"10.3.0.{number}", "full", self.spawn(CLIENT, self.daemon.directory))

    def test_a_file_that_is_put_in_its_place_is_checked(self):
        path, = self.daemon.directory.glob("crowd-*")
        whole = path.read_bytes()
        for content, cause in ((whole[:9999] + b"\xa5" + whole[10000:], "checksum"),
                               ((self.daemon.directory / "snapshot").read_bytes(), "not the running daemon's map")):
            (self.daemon.directory / "other").write_bytes(content)
            (self.daemon.directory / "other").rename(path)
            self.assertIn(cause, self.daemon.ctl("lookup", "10.2.0.1", status=3).stderr)

    def test_a_deleted_file_comes_back_and_that_of_an_earlier_daemon_goes(self):
        name, = self.crowds()
        (self.daemon.directory / name).unlink()
        wait_equal(lambda: self.client.ask("lookup 10.2.0.1 2"), found("10.2.0.1"))
        self.daemon.kill()
        ip("addr flush dev full")
        self.daemon = self.start_daemon()
        self.assertEqual(self.crowds(), set())

    def test_idle_readers_keep_only_so_many_old_files_in_memory(self):
        clients = [self.spawn(CLIENT, self.daemon.directory) for _ in range(MOST_GUARDED + 2)]
        for number, client in enumerate(clients):
            self.add(f"10.3.0.{number}", "full", client)
        self.assertIn(len(set().union(*map(mapped_crowds, clients))), (MOST_GUARDED - 1, MOST_GUARDED))
        self.assertEqual(mapped_crowds(clients[-1]), set())
        for client in clients:
            client.close()
        numbers = iter(range(250))
        wait_for(lambda: self.add(f"10.4.0.{next(numbers)}", "full") or mapped_crowds(self.client), "a mapped crowd")

    def test_no_reader_fails_while_it_changes(self):
        readers = self.spawn(BUILD / "tests/tools/readers", self.daemon.directory, 4, 2)
        with churn("full"):
            wait_for(lambda: int(readers.ask("").split()[3]) >= 400, "new maps")
        self.assertEqual(readers.ask("").split()[1:3], ["0", "0"])
