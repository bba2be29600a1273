"""rdma-mapctl tree on recorded hosts; Graphviz itself reads what --dot writes."""

import json
from xml.etree import ElementTree

from support.harness import HOSTS, ctl, ctl_json, run
from support.recorded import ODD_NAMES, RecordedTest, Recording


def paths(nodes, below=()):
    for node in nodes:
        yield (*below, node["name"]), node
        yield from paths(node["children"], (*below, node["name"]))


class Tree(RecordedTest):
    def draw(self, host, kind):
        return run("dot", f"-T{kind}", stdin=ctl(*self.replay(host), "tree", "--dot").stdout).stdout

    def test_the_drawing(self):
        self.assertEqual(ctl(*self.replay("ipoib"), "tree", env={"LC_ALL": "C"}).stdout, """\
mlx4_0  0000:04:00.0
|- mlx4_0:1  ib, down  down (port-down)
|  `- ib0  ipoib, mtu 4092  down (netdev-down)
`- mlx4_0:2  ib, active
   |- fast0  ipoib, mtu 4092
   |  `- 10.5.0.1/24  ib index 0
   `- fast0.8002  ipoib, mtu 4092
      `- 10.5.10.1/24  ib index 0
""")
        self.assertIn("└─ mlx4_0:2", ctl(*self.replay("ipoib"), "tree",
                                         env={"LC_ALL": "C.UTF-8"}).stdout)

    def test_a_bond_stands_on_both_its_ports(self):
        tree = dict(paths(ctl_json(*self.replay("bond-across-cards"), "tree")["tree"]))
        self.assertEqual(tree["mlx5_0", "mlx5_0:1", "ens1", "bond0"]["state"], "standby")
        self.assertEqual(tree["mlx5_1", "mlx5_1:1", "ens2", "bond0", "10.1.0.2/24"]["answer"]["gid_index"], 3)

    def test_graphviz_has_the_bond_once(self):
        graph = json.loads(self.draw("bond-across-cards", "json0"))
        names = [node["label"].split("\\n")[0] for node in graph["objects"]]
        self.assertEqual(len(names), len(set(names)))
        self.assertEqual({(names[edge["head"]], edge.get("style")) for edge in graph["edges"]
                          if names[edge["tail"]] == "bond0"}, {("ens1", "dashed"), ("ens2", None)})

    def test_every_address_of_every_host_is_under_its_port(self):
        for path in HOSTS.glob("*.json"):
            with self.subTest(host=path.stem):
                drawn = {(names[1] if node["answer"]["device"] else None, *names[-2:])
                         for names, node in paths(ctl_json("--replay", path, "tree")["tree"])
                         if node["kind"] == "address"}
                self.assertEqual(drawn, {
                    (row["device"] and f"{row['device']}:{row['port']}", row["netdev"],
                     f"{row['address']}/{row['prefix_len']}")
                    for row in ctl_json("--replay", path, "show")["answers"]
                    if row["address"] and row["reason"] != "loopback"})

    def test_names_stay_text(self):
        for name in ODD_NAMES:
            host = Recording("missed-mac-change").rename("ens1", name).rename("mlx5_0", "r" + name)
            picture = ElementTree.fromstring(self.draw(host, "svg").encode())
            self.assertLessEqual({name, "r" + name}, {each.text for each in picture.iter()})
            self.assertIn(("r" + name, f"r{name}:1", name),
                          dict(paths(ctl_json(*self.replay(host), "tree")["tree"])))

    def test_one_format_at_a_time(self):
        self.assertIn("not both", ctl(*self.replay("efa"), "tree", "--dot", "--json", status=2).stderr)
