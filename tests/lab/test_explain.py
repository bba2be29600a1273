"""rdma-mapctl explain and tree on a real kernel."""

from support.harness import ctl, ctl_json, run, wait_equal, wait_for
from support.network import LabTest, ip, rdma, veth


def chain(*question):
    return [(step["name"], step["ok"])
            for step in ctl_json("explain", *question, status=None)["steps"]]


def follow_advice(*question):
    commands = ctl_json("explain", *question, status=1)["commands"]
    run("sh", "-e", stdin="".join(f"{command}\n" for command in commands))
    wait_for(lambda: ctl("lookup", *question, status=None).returncode == 0, "active answer")


class Explain(LabTest):
    def test_its_commands_fix_a_vlan_on_a_bond(self):
        ip(veth("m0") + veth("m1") + """link add bond0 type bond mode active-backup miimon 50
           link set m0 down ; link set m1 down ; link set m0 master bond0 ; link set m1 master bond0
           link set bond0 up ; link add v77 link bond0 type vlan id 77 ; link set v77 up
           addr add 10.1.77.1/24 dev v77 label v77:a""")
        rdma("link add r0 type rxe netdev m0 ; link add r1 type rxe netdev m1")
        wait_equal(lambda: chain("v77:a"), [(name, True) for name in (
            "10.1.77.1", "v77:a", "v77", "bond0", "m0", "m0", "r0:1", "::ffff:10.1.77.1")])
        self.assertRegex(ctl("tree").stdout, r"(?s)r0:1.*m0.*bond0.*vlan 77.*index \d.*r1:1.*standby")
        follow_advice("10.1.77.1", "--device", "r1")
        ip("link set v77 down ; link set bond0 down")
        follow_advice("10.1.77.1")

    def test_a_pod_with_only_a_veth(self):
        inside = {"prefix": ("ip", "netns", "exec", "pod"), "status": 1}
        ip(veth("e0", "10.2.0.1/24") + "netns add pod ; link add v0 type veth peer name eth0 netns pod\n"
           "link set v0 up")
        rdma("link add r0 type rxe netdev e0")
        ip("link set eth0 up ; addr add 10.0.8.4/24 dev eth0", "pod")
        told = ctl_json("explain", "10.0.8.4", **inside)
        self.assertEqual((told["reason"], told["steps"][-1]["step"]), ("no-rdma-device", "port"))
        self.assertIn("macvlan or a VF", told["message"])
        self.assertIn("type macvlan", told["commands"][0])
        finding, = ctl_json("doctor", **inside)["findings"]
        self.assertEqual(finding["id"], "no-rdma-device")
        self.assertIn("macvlan or a VF", finding["fix"])
