"""Seeded random changes among dozens of devices: rxe, siw and stub cards.

At each pause the daemon must equal a fresh scan and agree with rdma_cm. Between two pauses some
rails are left alone, and their answers must not change in any map of the daemon, or in any scan.
"""

import os
import random
import socket
from functools import partial

from support.harness import run
from support.network import add_rails, devices, ip, veth
from support.processors import races
from support.reference import EMBEDDER, changes_until, check_daemon, watch
from support.stub import ACTIVE, NO_CABLE, NO_SUBNET_MANAGER, Card, StubTest, ib, roce

SEED = int(os.environ.get("SOAK_SEED", 1))
STEPS = int(os.environ.get("SOAK_STEPS", 100))
STEPS_BETWEEN_PAUSES = 20
RAILS = 24
CALM = "172.16.0.0"
STACKED = ["link {0} type vlan id {1}", "link {0} type macvlan", "link {0} type ipvlan",
           "type vxlan id {1} dev {0} dstport 4789"]
MASTERS = ["bond mode active-backup miimon 50", "bond mode balance-xor miimon 50", "bridge", "vrf table 10"]
PARTITIONS = [0x8001, 0x8002, 0x8003]


def calm_address(number):
    return f"172.16.{number // 250}.{number % 250}/32"


class Steps:
    """Each method gives ip commands, or a call. The kernel refuses some, which is part of the game.

    A netdev's first letter tells its kind: Ethernet, stacked, master, IPoIB, or j for a bond of IPoIB.
    """

    def __init__(self):
        self.random = random.Random(SEED)
        self.serial = 0
        self.addresses = []
        self.cards = {}  # the stub's, each with the numbers of its InfiniBand ports
        self.calm = []  # the numbers of the rails that are left alone

    def renew_calm_rails(self):
        """Some are given up to the steps. The new ones follow all other devices in the kernel's list."""
        for number in self.random.sample(self.calm, len(self.calm) // 6):
            self.calm.remove(number)
            ip(f"addr del {calm_address(number)} dev e{number}")
        missing = RAILS - len(self.calm)
        for kind, count in (("siw", missing // 4), ("rxe", missing - missing // 4)):
            numbers = [self.number() for _ in range(count)]
            add_rails(numbers, kind, calm_address)
            self.calm += numbers

    def is_free(self, name):
        return name[0] not in "er" or int(name[1:].rstrip("p")) not in self.calm

    def number(self):
        self.serial += 1
        return self.serial

    def link(self, kinds="esmij", peers=False):
        names = sorted(name for _, name in socket.if_nameindex()
                       if name[0] in kinds and name.endswith("p") == peers and self.is_free(name))
        return self.random.choice(names or ["none"])

    def add_nic(self):
        return veth(f"e{self.number()}")

    def add_stacked(self):
        number = self.number()
        how = self.random.choice(STACKED).format(self.link("esm"), number % 4000 + 1)
        return f"link add s{number} {how}\nlink set s{number} up\n"

    def add_master(self):
        name = f"m{self.number()}"
        return (f"link add {name} type {self.random.choice(MASTERS)}\nlink set {name} up\n"
                + self.enslave(name) + self.enslave(name) + self.add_address(name))

    def enslave(self, master=None, kinds="e"):
        name = self.link(kinds)
        return f"link set {name} down\nlink set {name} master {master or self.link('m')}\nlink set {name} up\n"

    def release(self):
        return f"link set {self.link('ei')} nomaster\n"

    def add_address(self, link=None):
        number = self.number()
        address = self.random.choice([f"10.{number // 250}.{number % 250}.1/24", f"fd00:{number:x}::1/64"])
        if self.addresses and self.random.random() < 0.1:
            address = self.random.choice(self.addresses[-20:]).split()[0]
        self.addresses.append(f"{address} dev {link or self.link()}")
        return f"addr add {self.addresses[-1]}\n"

    def delete_address(self):
        return f"addr del {self.random.choice(self.addresses[-20:])}\n" if self.addresses else ""

    def delete(self):
        return f"link del {self.link()}\n"

    def rename(self):
        old = self.link()
        new = f"{old[0]}{self.number()}"
        if self.random.random() < 0.5:  # Linux 6.1 refuses this
            return f"link set {old} name {new}\n"
        return f"link set {old} down\nlink set {old} name {new}\nlink set {new} up\n"

    def set_state(self):
        return f"link set {self.link(peers=self.random.random() < 0.6)} {self.random.choice(['up', 'up', 'down'])}\n"

    def fail_over(self):
        master = self.link("mj")
        members = sorted(name[6:] for name in os.listdir(f"/sys/class/net/{master}")
                         if name.startswith("lower_")) if master != "none" else []
        return f"link set {master} type bond active_slave {self.random.choice(members)}\n" if members else ""

    def change_mac(self):
        return f"link set {self.link()} address 02:{self.random.randbytes(5).hex(':')}\n"

    def move(self):
        name = self.link("si")
        return f"link set {name} netns away\n"

    def change_device(self):
        present = [name for name in devices() if name[0] in "dr" and self.is_free(name)]
        if len(present) < self.random.randint(2, 9):
            kind = self.random.choice(["rxe", "rxe", "siw"])
            return f"rdma link add d{self.number()} type {kind} netdev {self.link('eeem')}"
        return self.random.choice([f"rdma link del {self.random.choice(present)}"] * 2 + [
            f"rdma dev set {self.random.choice(present)} name d{self.number()}"])

    def pkeys(self):
        """Some partitions, in any order, with full or limited membership."""
        chosen = self.random.sample(PARTITIONS, self.random.randint(1, len(PARTITIONS)))
        return [0xffff] + [pkey & self.random.choice([0xffff, 0x7fff]) for pkey in chosen]

    def card_port(self):
        netdev = self.link("e")
        if netdev == "none" or self.random.random() < 0.6:
            return ib(pkeys=self.pkeys())
        return roce(netdev, v1_only=self.random.random() < 0.3)

    def add_card(self, name, ports):
        card = Card(name, *ports)
        self.cards[card] = [number for number, port in enumerate(ports, 1) if port.kind == "ib"]

    def change_card(self):
        if len(self.cards) < self.random.randint(2, 5):
            ports = [self.card_port() for _ in range(self.random.randint(1, 2))]
            return partial(self.add_card, f"c{self.number()}", ports)
        card = self.random.choice(list(self.cards))
        del self.cards[card]
        return card.remove

    def manage_subnet(self):
        ports = [(card, number) for card, numbers in self.cards.items() for number in numbers]
        if not ports:
            return self.change_card()
        card, number = self.random.choice(ports)
        return partial(card.set, number, **self.random.choice([
            {"pkeys": self.pkeys()}, {"pkeys": self.pkeys()}, NO_CABLE, NO_SUBNET_MANAGER, ACTIVE,
            {**ACTIVE, "lid": self.number(), "subnet_prefix": (0xfec0 << 48) + self.number()}]))

    def use_ipoib(self):
        parent, child = self.link("i"), f"i{self.number()}"
        return (f"link set {parent} up\n" + self.add_address(parent)
                + f"link add link {parent} name {child} type ipoib pkey {self.random.choice(PARTITIONS):#x}\n"
                + f"link set {child} up\n" + self.add_address(child))

    def bond_ipoib(self):
        name = f"j{self.number()}"
        return (f"link add {name} type {MASTERS[0]}\n" + self.enslave(name, "i") + self.enslave(name, "i")
                + f"link set {name} up\n" + self.add_address(name))

    def next(self):
        crowded = len(socket.if_nameindex()) > 36 + 2 * RAILS
        weights = {self.add_nic: 0 if crowded else 3, self.add_stacked: 3, self.add_master: 1,
                   self.enslave: 2, self.release: 1, self.add_address: 8, self.delete_address: 2,
                   self.delete: 8 if crowded else 1, self.rename: 1, self.set_state: 4,
                   self.fail_over: 2, self.change_mac: 1, self.move: 1, self.change_device: 7,
                   self.change_card: 4, self.manage_subnet: 3, self.use_ipoib: 0 if crowded else 3,
                   self.bond_ipoib: 1}
        return self.random.choices(list(weights), list(weights.values()))[0]()


@races
class Random(StubTest):
    def run_step(self, step):
        if callable(step):
            step()
        elif step.startswith("rdma"):
            run(*step.split(), status=None, timeout=60)
        else:
            run("ip", "-force", "-batch", "-", stdin=step, status=None, timeout=60)

    def run_round(self, daemon, steps, history):
        """Returns the answers that are active at its end, beside the calm ones."""
        steps.renew_calm_rails()
        daemon.wait_active(*(calm_address(number)[:-3] for number in steps.calm))
        watcher = watch(self, daemon, target=f"{CALM}/12")
        self.assertEqual(self.scanner.ask(f"steady {CALM} 12"), str(RAILS + 1))
        for _ in range(STEPS_BETWEEN_PAUSES):
            history.append(steps.next())
            self.run_step(history[-1])
        self.assertEqual(self.scanner.ask("verdict 1"), "0", "scans in which a calm rail changed")
        ip("addr add 172.31.0.1/32 dev lo")
        self.assertEqual(changes_until(watcher, "172.31.0.1"), [])
        watcher.socket.close()
        ip("addr del 172.31.0.1/32 dev lo")
        return [each for each in check_daemon(daemon)
                if each["state"] == "active" and each["address"] and not each["address"].startswith("172.")]

    def test_the_map_stays_right(self):
        self.assertGreaterEqual(len(os.sched_getaffinity(0)), 2)
        daemon = self.start_daemon()
        self.scanner = self.spawn("nice", EMBEDDER)
        Card("quiet")  # one more calm rail, of InfiniBand
        ip("netns add away\n" + veth("e0") + """link set ib0 name quiet ; link set quiet addrgenmode none
           link set quiet up ; addr add 172.30.0.1/32 dev quiet""")
        daemon.wait_active("172.30.0.1")
        steps, history, active = Steps(), [], []
        while len(history) < STEPS:
            try:
                active += self.run_round(daemon, steps, history)
            except AssertionError as fault:
                self.fail(f"seed {SEED}, step {len(history)}: {fault}\n{history[-STEPS_BETWEEN_PAUSES:]}\n"
                          + ip("link show") + run("rdma", "link").stdout)
        self.assertGreater(len(active), STEPS // STEPS_BETWEEN_PAUSES, "the test saw too little")
        self.assertLessEqual({"ib", "roce"}, {each["transport"] for each in active})
        self.assertEqual(daemon.counter("failed_scans"), 0)
