"""The templates: a daemon for a named namespace, and a unit that waits for an address."""

import json

from support.harness import AS_NOBODY, DEFAULT_DIRECTORY, run, wait_equal
from support.network import ip, rdma, veth
from support.reference import disagreements
from support.services import INSTALLED_CTL, ServiceTest, journal, main_pid, properties, systemctl

IN_POD = ("ip", "netns", "exec", "pod")


def ask(*arguments, prefix=(), status=0):
    return json.loads(run(*prefix, *AS_NOBODY, INSTALLED_CTL, "--json", *arguments,
                          status=status).stdout)


class Templates(ServiceTest):
    def test_a_named_namespace_has_its_own_daemon(self):
        ip(veth("e0", "10.0.0.1/24") + "netns add pod ; link add link e0 name m0 type macvlan")
        rdma("link add r0 type rxe netdev e0")
        ip("link set m0 netns pod")
        systemctl("start", "rdma-mapd@pod")
        systemctl("start", "rdma-mapd")
        ip("link set m0 up ; addr add 10.0.0.2/24 dev m0", netns="pod")
        best, = ask("wait", "10.0.0.2", "--timeout", 30, prefix=IN_POD)["answers"]
        self.assertEqual((best["device"], best["gid"]), ("r0", "::ffff:10.0.0.2"))
        self.assertEqual(disagreements([best], IN_POD), [])
        status = ask("status", prefix=IN_POD)
        self.assertEqual((status["runtime_dir"], status["daemon"]["pid"]),
                         (f"{DEFAULT_DIRECTORY}/netns/pod", main_pid("rdma-mapd@pod")))
        self.assertEqual(ask("lookup", "10.0.0.1", prefix=IN_POD, status=1)["reason"], "not-local")
        self.assertEqual(ask("status")["runtime_dir"], str(DEFAULT_DIRECTORY))
        run("rdma", "link", "del", "r0", timeout=15)

    def test_a_unit_waits_until_its_subnet_is_online(self):
        online = "rdma-map-online@10.0.0.0-24.service"
        ip(veth("e0", "10.0.0.1/24"))
        run("systemd-run", "--no-block", "--unit=job", "--property=SyslogIdentifier=job",
            f"--property=Requires={online}", f"--property=After={online}",
            INSTALLED_CTL, "lookup", "10.0.0.1", "-o", "device")
        wait_equal(lambda: properties(online, "SubState"), {"SubState": "start"})
        self.assertEqual(ask("status")["source"], "daemon")
        self.assertEqual(properties(online, "ActiveState"), {"ActiveState": "activating"})
        rdma("link add r0 type rxe netdev e0")
        wait_equal(lambda: properties(online, "ActiveState"), {"ActiveState": "active"})
        wait_equal(lambda: [entry["MESSAGE"] for entry in journal("SYSLOG_IDENTIFIER=job")], ["r0"])
