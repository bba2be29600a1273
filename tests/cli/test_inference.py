"""The tables from GPU to card that vLLM and SGLang read."""

import json
import shlex

from support.env import EnvTest
from support.harness import CTL, ctl, run
from support.recorded import Recording

TABLE, OPTION = "VLLM_GPU_NIC_PCIE_MAPPING", "--disaggregation-ib-device"
# The buses of gpu-node-a's GPUs. Each has its card on the next bus.
BUSES = (0x13, 0x1b, 0x53, 0x5b, 0x93, 0x9b, 0xc3, 0xcb)


def pairs(*numbers):
    return ",".join(f"0000:{BUSES[each]:02x}:00.0=0000:{BUSES[each] + 1:02x}:00.0" for each in numbers)


class Vllm(EnvTest):
    def test_each_gpu_gets_its_card_and_vllm_sets_the_list_of_ucx(self):
        self.assertEqual(self.settings("gpu-node-a", "vllm"), {
            TABLE: pairs(*range(8)), "VLLM_NIC_SELECTION_VARS": "UCX_NET_DEVICES:1", "UCX_IB_GID_INDEX": "auto"})

    def test_the_visible_gpus(self):
        for visible, numbers in (("5,2", (5, 2)), (" 1, 0", (1, 0)), ("3,-1,4", (3,)), ("GPU-3f2a", range(8))):
            self.assertEqual(self.settings("gpu-node-a", "vllm", CUDA_VISIBLE_DEVICES=visible)[TABLE], pairs(*numbers))

    def test_an_inherited_list_narrows_the_rails_and_is_emptied(self):
        inherited = dict(UCX_NET_DEVICES="mlx5_1:1", CUDA_VISIBLE_DEVICES="0,1")
        show = ("printenv", TABLE, "UCX_NET_DEVICES")
        start = (*self.replay("gpu-node-a"), "exec", "vllm", "--")
        for command in (show, (CTL, *start, *show)):
            self.assertEqual(ctl(*start, *command, env=inherited).stdout,
                             "0000:13:00.0=0000:1c:00.0,0000:1b:00.0=0000:1c:00.0\n\n")

    def test_doctor_plans_its_exec_without_the_table_that_it_unsets(self):
        host = Recording("jobs/two-sockets")
        host.host["devices"][-1]["ports"][0]["state"] = "down"
        table = ",".join(f"0000:{number}3:00.0=0000:14:00.0" for number in range(1, 9))
        told = ctl("--replay", host.save(self.tmp / "host.json"), "doctor", env={TABLE: table}, status=1).stdout
        self.assertIn("rdma-mapctl exec vllm --allow-degraded -- COMMAND", told)

    def test_a_note_names_a_device_that_an_older_release_would_use(self):
        self.assertEqual(self.told("gpu-node-a", "vllm")["notes"], [])
        self.assertIn("Earlier releases use mlx5_1 too", self.told("gpu-node-a", "vllm", "rail0")["notes"][0])

    def test_nccl_keeps_one_list_for_all_workers(self):
        settings = self.settings("gpu-node-a", "vllm,nccl")
        self.assertEqual((settings["NCCL_IB_HCA"].count(","), settings["VLLM_NIC_SELECTION_VARS"]),
                         (7, "UCX_NET_DEVICES:1"))

    def test_something_always_limits_ucx(self):
        for inherited in ("MINE:1", "MINE:1, UCX_NET_DEVICES"):
            self.assertEqual(self.settings("gpu-node-a", "vllm", VLLM_NIC_SELECTION_VARS=inherited)[
                "VLLM_NIC_SELECTION_VARS"], "UCX_NET_DEVICES:1,MINE:1")
        for other in ("ucx", "openmpi"):
            self.assertEqual(self.settings("gpu-node-a", f"vllm,{other}", "rail1")["UCX_NET_DEVICES"], "mlx5_1:1")

    def test_a_table_for_other_gpus_is_replaced(self):
        inherited = {TABLE: pairs(0, 1), "CUDA_VISIBLE_DEVICES": "4,5"}
        self.assertEqual(self.settings("gpu-node-a", "vllm", **inherited)[TABLE], pairs(4, 5))

    def test_a_card_that_vllm_cannot_find_by_its_address_is_refused(self):
        host = Recording("gpu-node-a")
        host.device("mlx5_1")["pci"] = host.device("mlx5_0")["pci"]
        self.assertIn("would take mlx5_0 for mlx5_1", self.refusal(host, "vllm")[1])
        del host.device("mlx5_0")["pci"]
        self.assertIn("mlx5_0 has none of its own", self.refusal(host, "vllm")[1])


class Sglang(EnvTest):
    def table(self, host, *question, **inherited):
        option, table = shlex.split(ctl(*self.replay(host), "env", "sglang", *question, env=inherited).stdout)
        self.assertEqual(option, OPTION)
        return json.loads(table)

    def test_the_numbers_are_those_of_cuda(self):
        self.assertEqual(self.table("gpu-node-a", CUDA_VISIBLE_DEVICES="5,2"), {"0": "mlx5_9", "1": "mlx5_6"})
        self.assertEqual(self.table("jobs/two-sockets"),
                         {str(gpu): f"mlx5_{card}" for gpu, card in enumerate((1, 3, 3, 1, 5, 7, 7, 5))})

    def test_the_plain_form_suits_a_command_substitution(self):
        done = run("sh", "-c", 'printf "%s\\n" $("$@")', "sh", CTL, *self.replay("gpu-node-a"), "env", "sglang",
                   "--plain", env={"CUDA_VISIBLE_DEVICES": "1,0"})
        self.assertEqual(done.stdout.split(), [OPTION, '{"0":"mlx5_1","1":"mlx5_0"}'])
        self.assertIn("also needs variables", done.stderr)

    def test_exec_adds_the_option_and_sets_the_variables(self):
        done = ctl(*self.replay("gpu-node-a"), "exec", "sglang,nccl", "--", "sh", "-c",
                   'echo "$MC_GID_INDEX" "$NCCL_IB_GID_INDEX" "$@"; env | grep -c ^-; true', "sh", f"{OPTION}=mlx5_0",
                   env={"CUDA_VISIBLE_DEVICES": "2"})
        self.assertEqual(done.stdout.split(), ["3", "-1", f"{OPTION}=mlx5_0", OPTION, '{"0":"mlx5_6"}', "0"])
        self.assertIn(f"{OPTION}=mlx5_0 in the command is overridden", done.stderr)

    def test_a_table_that_would_be_misapplied_is_refused(self):
        for inherited in ({"CUDA_VISIBLE_DEVICES": "GPU-3f2a"}, {"SGLANG_ONE_VISIBLE_DEVICE_PER_PROCESS": "true"}):
            reason, message = self.refusal("gpu-node-a", "sglang", **inherited)
            self.assertEqual((reason, next(iter(inherited)) in message), ("conflicting-setting", True))
        done = ctl(*self.replay("gpu-node-a"), "exec", "sglang", "--", "true", "--disaggregation-transfer-backend",
                   "nixl", status=125)
        self.assertIn("Give ucx as the consumer", done.stderr)


class Both(EnvTest):
    def test_options_that_a_shell_would_swallow_are_refused(self):
        for consumer in ("sglang", "perftest"):
            for options in ("-c", "-ce", "-euo pipefail -c", "--norc -c --"):
                done = ctl(*self.replay("gpu-node-a"), "exec", consumer, "--", "/bin/bash", *options.split(), "true",
                           status=125)
                self.assertIn("would go to the shell", done.stderr)
        (script := self.tmp / "run.sh").write_text('echo "$@"')
        for words in ((script, "-c", "RC"), ("--norc", script), ("-c", 'echo "$@"', "sh")):
            self.assertIn("-d mlx5_0", ctl(*self.replay("gpu-node-a"), "exec", "perftest", "--", "bash", *words).stdout)

    def test_amd_s_variables_are_not_guessed_at(self):
        host = Recording("gpu-node-a")
        for device in host.host["pci_devices"]:
            device["vendor"] = 0x1002
        self.assertIn("only to NVIDIA's GPUs", self.told(host, "vllm")["notes"][0])
        self.assertIn("ROCR_VISIBLE_DEVICES", self.refusal(host, "sglang", ROCR_VISIBLE_DEVICES="5")[1])
        self.assertIn("ROCR_VISIBLE_DEVICES", self.told(host, "verbs", ROCR_VISIBLE_DEVICES="5")["notes"][0])

    def test_no_gpu_is_refused(self):
        for consumer in ("vllm", "sglang"):
            self.assertEqual(self.refusal("mlx5-roce", consumer)[0], "not-found")
            for visible in ("", "-1", "3,8", "all"):
                self.assertRegex(self.refusal("gpu-node-a", consumer, CUDA_VISIBLE_DEVICES=visible)[1],
                                 "have no GPU" if visible in ("", "-1") else "a GPU that this process lacks")

    def test_a_lost_rail_is_refused(self):
        for consumer in ("vllm", "sglang", "verbs"):
            self.assertEqual(self.refusal(Recording("gpu-node-a").unplug("rail2", "mlx5_6"), consumer)[0], "rail-down")
