"""rdma-listend.service, as installed, beside rdma-mapd.service."""

import json
import pwd
import shutil

from support.harness import AS_NOBODY, BUILD, DEADLINE, DEFAULT_DIRECTORY, run, wait_equal, wait_for
from support.listening import connect_tcp, tcp_echo
from support.network import ip, rdma, veth
from support.services import (INSTALLED_CTL, LISTEND_CONFIG, ServiceTest, exposure, journal, main_pid,
                              process_status, properties, systemctl)

DIRECTORY = DEFAULT_DIRECTORY / "listend"
PORT, TCP_PORT = 420, 421  # both need the unit's one capability
CAP_NET_BIND_SERVICE = 10


def owners():
    return {pwd.getpwuid(path.stat().st_uid).pw_name for path in (DIRECTORY, *DIRECTORY.iterdir())}


def ports():
    return json.loads(run(*AS_NOBODY, INSTALLED_CTL, "listeners", "--json").stdout)["ports"]


class Listend(ServiceTest):
    def start(self):
        self.write(LISTEND_CONFIG, f"[r]\nport = {PORT}\nusers = nobody\n"
                                   f"[t]\nport = {TCP_PORT}\nprotocol = tcp\nusers = nobody\n")
        systemctl("start", "rdma-listend")
        self.worker = self.spawn(*AS_NOBODY, BUILD / "examples/echo-worker", "--port", PORT)
        self.spawn(*AS_NOBODY, BUILD / "examples/echo-worker", "--port", TCP_PORT, "--tcp")

    def assert_serves(self, address, device):
        wait_equal(lambda: [len(port["workers"]) for port in ports()], [1, 1])
        client = self.spawn(BUILD / "tests/tools/listen_client")
        wait_for(lambda: client.ask(f"connect {address} {PORT}").startswith("ESTABLISHED"),
                 f"connection to {address}")
        client.kill()
        self.assertEqual(self.worker.line().split()[:2], [device, address])
        with connect_tcp(address, TCP_PORT) as connection:
            self.assertTrue(tcp_echo(connection))

    def test_its_directory_and_its_ports_outlive_restarts_of_either_service(self):
        self.start()
        place = DIRECTORY.stat().st_ino
        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        for units in (["rdma-mapd"], ["rdma-listend"], ["rdma-mapd.socket", "rdma-listend"]):
            systemctl("restart", *units)
            self.assertEqual((owners(), DIRECTORY.stat().st_ino), ({"rdma-listend"}, place), units)
            self.assert_serves("10.0.0.1", "r0")

        # Inside its sandbox it can scan for itself, and that delays no removal.
        systemctl("stop", "rdma-mapd.socket", "rdma-mapd.service")
        ip(veth("e1") + "link add link e1 name e1.7 up type vlan id 7\n"
           "addr add 10.0.7.1/24 dev e1.7")
        rdma("link add s0 type siw netdev e1")
        self.assert_serves("10.0.7.1", "s0")
        run("rdma", "link", "del", "s0", timeout=DEADLINE)
        self.assertEqual(properties("rdma-listend", "NRestarts"), {"NRestarts": "0"})
        systemctl("stop", "rdma-listend")
        self.assertEqual((owners(), DIRECTORY.stat().st_ino), ({"rdma-listend"}, place))

    def test_it_serves_on_when_rdma_mapd_starts_late_and_takes_the_parent_directory(self):
        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add r0 type rxe netdev e0")
        self.start()
        systemctl("stop", "rdma-mapd.socket", "rdma-mapd.service")
        shutil.chown(DEFAULT_DIRECTORY, "root", "root")  # as if rdma-mapd had never run
        systemctl("start", "rdma-mapd")
        self.assert_serves("10.0.0.1", "r0")
        systemctl("restart", "rdma-listend")
        self.assertEqual(owners(), {"rdma-listend"})
        self.assert_serves("10.0.0.1", "r0")

    def test_it_has_one_capability_and_feeds_the_watchdog(self):
        def last_ping():
            return properties("rdma-listend", "WatchdogTimestampMonotonic")

        self.start()
        status = process_status(main_pid("rdma-listend"))
        self.assertEqual(set(status["Uid"].split()), {str(pwd.getpwnam("rdma-listend").pw_uid)})
        for name in ("CapPrm", "CapEff", "CapBnd"):
            self.assertEqual(int(status[name], 16), 1 << CAP_NET_BIND_SERVICE, name)
        self.assertLessEqual(exposure("rdma-listend.service"), 2.5)
        first = last_ping()
        wait_for(lambda: last_ping() != first, "ping")

    def test_a_fault_in_the_file_is_logged_and_not_retried(self):
        self.write(LISTEND_CONFIG, "[r]\nprot = 1\n")
        systemctl("start", "rdma-listend", status=1)
        self.assertEqual(properties("rdma-listend", "ActiveState", "NRestarts"),
                         {"ActiveState": "failed", "NRestarts": "0"})
        wait_for(lambda: any(f"{LISTEND_CONFIG}:2: unknown key" in entry["MESSAGE"]
                             for entry in journal("SYSLOG_IDENTIFIER=rdma-listend")), "complaint")
