"""rdma-mapctl mcast on recorded hosts: InfiniBand, RoCE v1 and what else the lab lacks."""

from typing import Any

from support.harness import HOSTS, TestCase, ctl, ctl_json

GROUP = "239.1.2.3"


class Recorded(TestCase):
    def assert_shows(self, host: str, source: str, **expected: Any) -> dict[str, Any]:
        shown = ctl_json("--replay", HOSTS / f"{host}.json", "mcast", GROUP, "--from", source)
        self.assertEqual({name: shown[name] for name in expected}, expected)
        return shown

    def test_ipoib_has_a_gid_with_its_pkey_and_no_frame(self) -> None:
        for source, pkey in (("10.5.0.1", "ffff"), ("10.5.10.1", "800a")):
            shown = self.assert_shows("ipoib", source, group_gid=f"ff12:4001:{pkey}::f01:203",
                                      group_mac=None, max_frame_payload=None, max_ud_payload=4096)
            self.assertEqual(shown["no_frame"]["reason"], "ipoib")
            self.assertIn("no Ethernet frame", shown["no_frame"]["message"])
            self.assertIs(shown["raw_qp"]["device"], False)

    def test_roce_v1_has_a_multicast_prefix(self) -> None:
        self.assert_shows("mlx4", "10.3.1.1", port=2, group_gid="ff0e::ffff:ef01:203")

    def test_what_a_recording_lacks_is_null(self) -> None:
        shown = self.assert_shows("mlx5-lag", "10.1.20.1", max_frame_payload=8972,
                                  tags=[{"id": 20, "protocol": None, "priority": None}])
        self.assertEqual((shown["raw_qp"]["device"], shown["raw_qp"]["user"]), (None, None))

    def test_a_pod_has_ud_but_cannot_see_its_tags(self) -> None:
        shown = self.assert_shows("mlx5-pod", "10.2.0.7", max_ud_payload=4096, no_ud=None)
        self.assertEqual(shown["no_frame"]["reason"], "hidden-parent")

    def test_a_recording_has_no_routes_and_no_fabric(self) -> None:
        replay = ("--replay", HOSTS / "mlx4.json", "mcast")
        self.assertIn("--from", ctl(*replay, GROUP, status=2).stderr)
        self.assertIn("cannot send",
                      ctl(*replay, "send", GROUP, "--from", "10.3.0.1", status=2).stderr)
