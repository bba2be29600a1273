"""nvmet-follow.service, within its sandbox."""

from support.harness import wait_equal
from support.network import ip, rdma, veth
from support.nvmet import NQN, TargetTest, forked, links, listeners, script, signal_at
from support.services import ServiceTest, exposure, journal, main_pid, systemctl

UNIT = "nvmet-follow.service"


class Unit(TargetTest, ServiceTest):
    def test_it_repairs_ports_and_links_that_a_kill_left_out(self):
        self.assertEqual(systemctl("is-enabled", UNIT, status=1), "disabled")
        self.assertLess(exposure(UNIT), 3)
        ip(veth("e0", "10.0.0.1/24"))
        rdma("link add s0 type siw netdev e0")
        port = self.port(1, "10.0.0.1", NQN)
        self.port(2, "10.0.0.1", NQN, service="420")
        self.addCleanup(systemctl, "stop", UNIT)
        systemctl("start", UNIT)
        rdma("link del s0 ; link add s1 type siw netdev e0")
        wait_equal(listeners, {"10.0.0.1:4420": "s1", "10.0.0.1:420": "s1"})
        self.assert_serves("10.0.0.1")

        first = main_pid(UNIT)
        systemctl("kill", "--signal=STOP", UNIT)
        forked(lambda: script.relink(script.read_port("1")), signal_at(2))
        self.assertEqual(links(port), {})
        systemctl("kill", "--signal=KILL", UNIT)
        wait_equal(lambda: links(port), {NQN: NQN})
        self.assertNotIn(main_pid(UNIT), (0, first))
        self.assertIn("nvmet-follow: port 2 (10.0.0.1 420): its listener is gone, and its address is on s1; "
                      "linking its subsystems again", [entry["MESSAGE"] for entry in journal(f"_PID={first}")])
        systemctl("stop", UNIT)
        self.assert_serves("10.0.0.1")
