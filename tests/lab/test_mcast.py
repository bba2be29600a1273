"""rdma-mapctl mcast on rxe and siw."""

import json
import select
import signal
from typing import Any

from support.harness import CTL, Process, ctl, ctl_json, run, wait_for
from support.network import LabTest, ip, rdma, veth

GROUP, SOURCE = "239.1.2.3", "10.0.1.1"
QUESTION = (GROUP, "--from", SOURCE)


class Mcast(LabTest):
    def add_device(self, kind: str, script: str = "") -> None:
        ip(veth("e0", f"{SOURCE}/24", "fd00:1::1/64") + script)
        rdma(f"link add r0 type {kind} netdev e0")
        ctl("wait", SOURCE, "--timeout", 30)

    def assert_has(self, found: dict[str, Any], **expected: Any) -> None:
        self.assertEqual({name: found[name] for name in expected}, expected)

    def receiver(self, *options: Any) -> Process:
        process = self.spawn(CTL, "mcast", "recv", *QUESTION, "--timeout", 60, *options)
        wait_for(lambda: process.log() or process.popen.poll() is not None, "join")
        self.assertEqual(process.log(), f"Joined {GROUP} on r0 port 1.\n")
        return process

    def result(self, receiver: Process, status: int = 0) -> dict[str, Any]:
        self.assertEqual(receiver.wait(), status)
        return json.loads(receiver.popen.stdout.read())

    def test_show(self) -> None:
        self.add_device("rxe", "link add v7 link e0 up type vlan id 7 egress-qos-map 0:3\n"
                               "addr add 10.0.2.1/24 dev v7")
        shown = ctl_json("mcast", GROUP, "--from", "10.0.2.1")
        self.assert_has(shown, device="r0", port=1, netdev="v7", group_mac="01:00:5e:01:02:03",
                        group_gid=f"::ffff:{GROUP}", max_frame_payload=1472, max_ud_payload=1024,
                        tags=[{"id": 7, "protocol": "802.1Q", "priority": 3}], no_ud=None)
        self.assert_has(shown["raw_qp"], device=False, user=True)
        text = run("setpriv", "--bounding-set=-net_raw", CTL, "mcast", GROUP,
                   "--from", "10.0.2.1").stdout
        self.assertIn("VLAN           7 (802.1Q, priority 3)\n", text)
        self.assertIn("this user: no. This user lacks CAP_NET_RAW", text)

    def test_recv_counts_all_that_send_sends(self) -> None:
        self.add_device("rxe")
        receiver = self.receiver("--json", "--count", 1300)
        # Together they are more than the receiver has slots; neither is by itself.
        sent = ctl_json("mcast", "send", *QUESTION, "--size", 1024)
        self.assertEqual(ctl("mcast", "send", *QUESTION, "--count", 300, "--rate", 0).stdout,
                         "sent 300\n")
        self.assert_has(sent, sent=1000, group_gid=ctl_json("mcast", *QUESTION)["group_gid"])
        self.assert_has(self.result(receiver), sent=1300, received=1300, lost=0, duplicates=0,
                        foreign=0, senders=[
                            {"address": SOURCE, "sent": count, "received": count, "lost": 0}
                            for count in (1000, 300)])
        self.assertIn("1025 bytes is over the 1024",
                      ctl("mcast", "send", *QUESTION, "--size", 1025, status=2).stderr)

    def test_recv_hears_mckey(self) -> None:
        self.add_device("rxe")
        receiver = self.receiver("--json", "--count", 1)

        def heard() -> bool:
            run("mckey", "-s", "-C", 500, "-m", GROUP, "-b", SOURCE)
            return bool(select.select([receiver.popen.stdout], [], [], 2)[0])

        # mckey exits without waiting for its sends, and on a busy machine few or none leave.
        wait_for(heard, "message from mckey")
        self.assert_has(self.result(receiver), received=1, foreign=1, senders=[])

    def test_loss_and_silence_are_failures(self) -> None:
        self.add_device("rxe")
        receiver = self.receiver("--count", 3)
        sender = self.spawn(CTL, "--json", "mcast", "send", *QUESTION, "--count", 9999,
                            "--rate", 100)
        self.assertEqual(receiver.line(), f"from {SOURCE}: sent 9999, received 3, lost 9996")
        self.assertEqual(receiver.wait(), 1)
        sender.popen.send_signal(signal.SIGINT)
        stopped = self.result(sender, status=1)
        self.assertEqual(stopped["reason"], "stopped")
        self.assertIn(stopped["sent"], range(2, 9999))
        self.assert_has(ctl_json("mcast", "recv", *QUESTION, "--timeout", 0.1, status=1),
                        received=0, reason="nothing-received")

    def test_ipv6_on_roce_v2_cannot_join(self) -> None:
        self.add_device("rxe")
        question = ("ff05::1:3", "--from", "fd00:1::1")
        refused = ctl_json("mcast", "recv", *question, status=1)
        self.assertIn("no IPv6 multicast on RoCE v2", refused["message"])
        self.assertEqual(ctl_json("mcast", *question)["no_ud"], refused)

    def test_the_port_that_is_named_is_the_one_that_is_tested(self) -> None:
        self.add_device("rxe")
        ip(veth("e1", f"{SOURCE}/32"))
        rdma("link add r1 type rxe netdev e1")
        ctl("wait", "r1", "--timeout", 30)
        results = [ctl_json("mcast", "send", GROUP, "--from", f"{SOURCE}%{netdev}", "--count", 1,
                            status=None) for netdev in ("e0", "e1")]
        self.assertCountEqual([result.get("reason") for result in results], [None, "cannot-join"])

    def test_iwarp_cannot_join(self) -> None:
        self.add_device("siw")
        self.assertIn("iWARP has no multicast", ctl("mcast", "send", *QUESTION, status=1).stderr)
        self.assert_has(ctl_json("mcast", *QUESTION), group_gid=None, max_ud_payload=None,
                        max_frame_payload=1472)
