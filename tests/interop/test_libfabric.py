"""libfabric 2.6. conda-forge has only the library, so Debian's fi_info and fi_pingpong run on it."""

import re

from cluster import CONDA, ClusterTest, busy_devices, on_node, senders, under_exec
from support.harness import run

PORT = 47592
NEW_LIBRARY = ("env", f"LD_PRELOAD={CONDA}/lib/libfabric.so.1")


class Libfabric(ClusterTest):
    def setUp(self):
        super().setUp()
        self.assertIn("libfabric: 2.6.", run(*NEW_LIBRARY, "fi_info", "--version").stdout)
        self.add_front_end()
        for port in (1, 2):
            self.add_port(port)
            self.add_vlan(port, "ab", f"10.50.{port}.{{}}/24")
            self.add_address(port, f"10.8.{port}.{{}}/24")

    def offers(self, *wrapper):
        """The devices and the IPv4 addresses that node a is offered."""
        listing = run(*on_node("a", *wrapper, "fi_info", "-p", "verbs", "-v"), status=None).stdout
        return set(re.findall(r"name: ([ab]\d+)", listing)), set(re.findall(r"fi_sockaddr_in://(.*):0", listing))

    def pingpong(self, endpoint, server, client):
        command = (*NEW_LIBRARY, "fi_pingpong", "-p", "verbs", "-e", endpoint, "-I", 5, "-S", 512, "-c")
        statuses, output = self.run_pair(PORT, (*server, *command), (*client, *command, "127.0.0.1"))
        self.assertEqual(statuses, [0, 0], output)
        self.assertEqual((busy_devices(), senders()), ({"a2", "b2"}, {"10.8.2.1", "10.8.2.2"}))

    def test_only_the_rails_are_offered(self):
        self.assertEqual(self.offers(*NEW_LIBRARY),
                         ({"a0", "a1", "a2"}, {"10.1.0.1", "10.50.1.1", "10.50.2.1", "10.8.1.1", "10.8.2.1"}))
        self.assertEqual(self.offers(*under_exec("libfabric", "10.8.0.0/16"), *NEW_LIBRARY),
                         ({"a1", "a2"}, {"10.8.1.1", "10.8.2.1"}))

    def test_an_older_release_finds_no_address_in_a_list_as_the_note_says(self):
        wrapper = under_exec("libfabric", "10.8.0.0/16")
        self.assertIn("needs libfabric 2.6", run(*on_node("a", *wrapper, "true")).stderr)
        self.assertEqual(self.offers(*wrapper)[1], set())
        self.assertEqual(self.offers(*under_exec("libfabric", "10.8.2.1"))[1], {"10.8.2.1"})

    def test_datagrams(self):
        self.pingpong("dgram", under_exec("libfabric", "10.8.2.2"), under_exec("libfabric", "10.8.2.1"))

    def test_a_connection(self):
        self.route_over_cable(2, "10.8.2.{}/24")
        self.pingpong("msg", under_exec("libfabric", "10.8.2.2"), under_exec("libfabric", "10.8.2.1"))
