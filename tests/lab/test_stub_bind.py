"""InfiniBand, RoCE v1 and cards of several ports against rdma_bind_addr, on the stub card."""

import contextlib
from pathlib import Path

from support.harness import ctl_json, run, wait_equal
from support.network import ip, rdma, veth
from support.reference import ask_kernel, check_daemon, check_daemons
from support.stub import (ACTIVE, CARD_0, CARD_0_SECOND, CARD_1, NO_CABLE, NO_SUBNET_MANAGER, Card,
                          StubTest, ib, nic, roce)


def up(name, *addresses):
    return f"link set {name} up\n" + "".join(f"addr add {address} dev {name}\n" for address in addresses)


def partition(parent, pkey, *addresses):
    name = f"{parent}.{pkey:x}"
    return f"link add link {parent} name {name} type ipoib pkey {pkey:#x}\n" + up(name, *addresses)


def bond(name, mode, members, *addresses):
    return (f"link add {name} type bond mode {mode} miimon 50\n"
            + "".join(f"link set {member} down\nlink set {member} master {name}\n" for member in members)
            + up(name, *addresses))


class Stacking(StubTest):
    @contextlib.contextmanager
    def building(self):
        """Two daemons: one that saw the block build the topology, and one that found it there."""
        early = self.start_daemon(directory=self.tmp / "early")
        yield
        self.daemons = (early, self.start_daemon(directory=self.tmp / "late"))

    def expect_best(self, fields, expected):
        for daemon in self.daemons:
            wait_equal(lambda: {target: daemon.best(target, *fields.split()) for target in expected}, expected)

    def expect(self, fields, expected):
        """Those fields of each target's best answer, and the kernel's consent to all answers."""
        self.expect_best(fields, expected)
        check_daemons(*self.daemons)

    def expect_all(self, target, fields, expected):
        wait_equal(lambda: [tuple(each[field] for field in fields.split())
                            for each in self.daemons[0].answers(target)], expected)


class Infiniband(Stacking):
    def test_ipoib_and_its_partitions(self):
        with self.building():
            Card("hca0", ib(lid=7, pkeys=[0xffff, 0x8002, 0, 0x0003, 0x0004, 0x8004]), ib(lid=8, pkeys=[0x8005]))
            Card("hca1", ib(lid=9, subnet_prefix=0xfec0_0000_0000_0001, guid=0x77))
            Card("idle", ib(lid=10))
            ip(up("ib0", "10.0.0.1/24", "10.0.0.2/24", "10.0.1.1/24 label ib0:1", "fd00::1/64", "fe80::77/64")
               + partition("ib0", 0x8002, "10.2.0.1/24", "fd00:2::1/64") + partition("ib0", 0x8003, "10.3.0.1/24")
               + partition("ib0", 0x8004, "10.4.0.1/24") + partition("ib0", 0x8009, "10.9.0.1/24")
               + up("ib1", "10.5.0.1/24") + "link add red up type vrf table 9\nlink set ib2 master red\n"
               + up("ib2", "10.6.0.1/24") + "addr add 10.7.0.1/24 dev ib3\n")
        default = ("hca0", 1, 7, 0xffff, 0, "active")
        self.expect("device port lid pkey pkey_index state", {
            **dict.fromkeys(["10.0.0.1", "10.0.0.2", "10.0.1.1", "ib0:1", "fd00::1", "fe80::77%ib0"], default),
            **dict.fromkeys(["10.2.0.1", "fd00:2::1"], ("hca0", 1, 7, 0x8002, 1, "active")),
            "10.3.0.1": ("hca0", 1, 7, 0x8003, 3, "active"),  # a limited member
            "10.4.0.1": ("hca0", 1, 7, 0x8004, 5, "active"),  # limited and full
            "10.9.0.1": ("hca0", 1, 7, 0x8009, None, "unusable"),
            "10.5.0.1": ("hca0", 2, 8, 0x8005, 0, "active"),
            "10.6.0.1": ("hca1", 1, 9, 0xffff, 0, "active"),
            "10.7.0.1": ("idle", 1, 10, 0xffff, 0, "down"),
            "idle:1": ("idle", 1, 10, 0xffff, 0, "active")})
        self.expect_best("reason lower_netdev", {"10.9.0.1": ("no-pkey", "ib0"), "10.7.0.1": ("netdev-down", "ib3")})
        self.expect_best("transport gid gid_index gid_type path_mtu",
                         {"10.6.0.1": ("ib", "fec0:0:0:1::77", 0, "ib", 4096)})

    def test_an_ethernet_netdev_above_ipoib_has_no_port(self):
        with self.building():
            Card("hca0", ib(), ib())
            ip("link add overlay type vxlan id 1 dev ib0 dstport 4789 ; link add red type vrf table 10\n"
               "link set ib1 master red\n" + up("ib0", "10.0.0.1/24") + up("ib1", "10.1.0.1/24")
               + up("overlay", "10.2.0.1/24") + up("red", "10.3.0.1/32"))
        self.expect("device", {"10.0.0.1": ("hca0",), "10.1.0.1": ("hca0",), "10.2.0.1": None, "10.3.0.1": None})

    def test_a_bond_keeps_its_old_gid_when_the_subnet_prefix_changes(self):
        with self.building():
            card = Card("hca0", ib())
            ip(bond("b0", "active-backup", ["ib0"], "10.0.0.1/24"))
        self.expect("state", {"10.0.0.1": ("active",)})
        # The carrier is lost for a moment. A bond that notices this takes the new GID.
        ip("link set b0 type bond miimon 0")
        card.set(subnet_prefix=0xfec0 << 48, lid=9)
        self.expect("device state reason", {"10.0.0.1": ("hca0", "unusable", "stale-gid")})
        finding, = ctl_json("doctor", status=1)["findings"]
        self.assertEqual((finding["id"], finding["subject"]), ("stale-gid", "b0"))
        run("sh", "-ec", "\n".join(finding["commands"]))
        self.expect("state", {"10.0.0.1": ("active",)})

    def test_ipoib_bonds_fail_over(self):
        with self.building():
            first, second = (Card(name, ib(pkeys=[0xffff, 0x8002])) for name in ("hca0", "hca1"))
            both = Card("both", ib(), ib())
            ip(partition("ib0", 0x8002) + partition("ib1", 0x8002)
               + bond("across", "active-backup", ["ib0", "ib1"], "10.0.0.1/24", "fd00::1/64")
               + bond("children", "active-backup", ["ib0.8002", "ib1.8002"], "10.2.0.1/24")
               + bond("within", "active-backup", ["ib2", "ib3"], "10.1.0.1/24"))

        def expect(card, port):
            self.expect("device port pkey state", {
                **dict.fromkeys(["10.0.0.1", "fd00::1"], (card, 1, 0xffff, "active")),
                "10.2.0.1": (card, 1, 0x8002, "active"), "10.1.0.1": ("both", port, 0xffff, "active")})

        # Which member has its carrier first is a race.
        wait_equal(lambda: [len([each for each in self.daemons[0].answers(address) if each["state"] != "down"])
                            for address in ("10.0.0.1", "10.2.0.1", "10.1.0.1")], [2, 2, 2])
        ip("""link set across type bond active_slave ib0 ; link set children type bond active_slave ib0.8002
              link set within type bond active_slave ib2""")
        expect("hca0", 1)
        self.expect_all("10.0.0.1", "device state", [("hca0", "active"), ("hca1", "standby")])
        first.set(**NO_CABLE)
        both.set(**NO_CABLE)
        expect("hca1", 2)
        self.expect_all("10.0.0.1", "device reason", [("hca1", None), ("hca0", "port-down")])
        first.set(**ACTIVE)
        self.expect_all("10.0.0.1", "device state", [("hca1", "active"), ("hca0", "standby")])
        second.remove()
        self.expect("device state", {"10.0.0.1": ("hca0", "active"), "10.2.0.1": ("hca0", "active")})

    def test_a_subnet_manager_comes_late(self):
        """It gives the port a LID, a prefix and a partition. rdma_cm binds even before that."""
        with self.building():
            card = Card("hca0", ib(guid=0x77, **NO_SUBNET_MANAGER))
            ip(up("ib0", "10.0.0.1/24") + partition("ib0", 0x8002, "10.2.0.1/24"))
        self.expect("port_state state reason", dict.fromkeys(["10.0.0.1", "hca0"], ("init", "down", "port-down")))
        self.assertRegex(ask_kernel(["bind 10.0.0.1"])[0], r"^\d+ 1$")
        card.set(subnet_prefix=0xfec0 << 48, pkeys=[0xffff, 0x8002], **{**ACTIVE, "lid": 40})
        self.expect("state lid gid pkey_index", {"10.0.0.1": ("active", 40, "fec0::77", 0),
                                                 "10.2.0.1": ("active", 40, "fec0::77", 1)})

    def test_a_partition_in_a_pod(self):
        inside = ("ip", "netns", "exec", "pod")
        ip("netns add pod")
        early = self.start_daemon(prefix=inside)
        Card("hca0", ib(pkeys=[0xffff, 0x8002]))
        ip("link set ib0 up ; link add link ib0 name net1 type ipoib pkey 0x8002 ; link set net1 netns pod")
        ip("link set net1 addrgenmode none\n" + up("net1", "10.2.0.7/24"), "pod")
        wait_equal(lambda: early.best("10.2.0.7", "device", "pkey_index", "state"), ("hca0", 1, "active"))
        check_daemon(early, inside)


class Roce(Stacking):
    def test_both_versions_under_each_stacking(self):
        with self.building():
            ip("".join(veth(f"e{n}", f"10.{n}.0.1/24", f"10.{n}.0.2/24 label e{n}:1", f"fd00:{n}::1/64")
                       + f"link add v{n} link e{n} type vlan id 7\n" + up(f"v{n}", f"10.{n}.1.1/24")
                       + f"link add m{n} link e{n} type macvlan\n" + up(f"m{n}", f"10.{n}.2.1/24")
                       + veth(f"a{n}") + veth(f"b{n}")
                       + bond(f"bond{n}", "active-backup", [f"a{n}", f"b{n}"], f"10.{n}.3.1/24")
                       + f"link add w{n} link bond{n} type vlan id 8\n" + up(f"w{n}", f"10.{n}.4.1/24")
                       for n in (1, 2)))
            for n in (1, 2):
                for netdev in "eab":
                    Card(f"{netdev}_v{n}", roce(f"{netdev}{n}", v1_only=n == 1))

        def expect(member):
            self.expect("device gid_type state", {
                address: (f"{netdev}_v{n}", f"roce-v{n}", "active") for n in (1, 2)
                for netdev, addresses in (("e", [f"10.{n}.0.1", f"10.{n}.0.2", f"fd00:{n}::1", f"10.{n}.1.1",
                                                 f"10.{n}.2.1"]), (member, [f"10.{n}.3.1", f"10.{n}.4.1"]))
                for address in addresses})

        expect("a")
        self.expect_all("10.1.1.1", "gid_type vlans", [("roce-v1", [7])])
        self.expect_all("10.2.1.1", "gid_type vlans", [("roce-v2", [7]), ("roce-v1", [7])])
        ip("link set a1p down ; link set a2p down")
        expect("b")

    def test_cards_of_two_ports(self):
        with self.building():
            ip(veth("e0", "10.0.0.1/24") + veth("e1", "10.1.0.1/24") + veth("e2", "10.2.0.1/24")
               + nic("p0", CARD_1) + nic("p1", CARD_1)
               + bond("bond0", "active-backup", ["p0", "p1"], "10.4.0.1/24"))
            Card("twin", roce("e0"), roce("e1"))
            Card("mixed", ib(), roce("e2", v1_only=True))
            Card("bonded", roce("p0"), roce("p1"), pci=CARD_1)
            ip(up("ib0", "10.3.0.1/24"))
        self.expect("device port transport state", {
            "10.0.0.1": ("twin", 1, "roce", "active"), "10.1.0.1": ("twin", 2, "roce", "active"),
            "10.2.0.1": ("mixed", 2, "roce", "active"), "10.3.0.1": ("mixed", 1, "ib", "active"),
            "10.4.0.1": ("bonded", 1, "roce", "active")})
        ip("link set e0p down ; link set p0 carrier off")
        self.expect("port port_state state", {"10.0.0.1": (1, "down", "down"), "10.1.0.1": (2, "active", "active"),
                                              "10.4.0.1": (2, "active", "active")})

    def test_a_hardware_bond_with_one_active_member(self):
        self.check_hardware_bond("active-backup", "p1")

    def test_a_hardware_bond_whose_port_names_a_dead_member(self):
        self.check_hardware_bond("802.3ad", "p0")

    def check_hardware_bond(self, mode, named_after_failure):
        with self.building():
            ip(nic("p0", CARD_0) + nic("p1", CARD_0_SECOND) + bond("bond0", mode, ["p0", "p1"], "10.0.0.1/24")
               + "link add v7 link bond0 type vlan id 7\n" + up("v7", "10.7.0.1/24"))
            Card("lag", roce("p0", bonded=True), pci=CARD_0)
        active = dict.fromkeys(["10.0.0.1", "10.7.0.1"], ("lag", "roce-v2", "bond0", "active"))
        self.expect("device gid_type lower_netdev state", active)
        ip("link set p0 carrier off")
        wait_equal(lambda: (Path("/sys/class/net/p0/bonding_slave/mii_status").read_text(),
                            rdma("link show lag/1").split()[-1]), ("down\n", named_after_failure))
        self.expect("device gid_type lower_netdev state", active)
        ip("link set p1 carrier off")
        self.expect_best("device state", dict.fromkeys(active, ("lag", "down")))
        ip("link set p0 carrier on")
        self.expect("device gid_type lower_netdev state", active)
