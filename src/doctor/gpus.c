/* SPDX-License-Identifier: BSD-2-Clause */
/* Rules about the way through the PCI tree between a GPU and its rail. */
#include <linux/pci_regs.h>

#include "doctor/context.h"
#include "rails/near.h"
#include "util/text.h"

/* The controls that the kernel, too, takes to send traffic between two devices up to the CPU. */
#define ACS_REDIRECTS (PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_EC)

/* Two devices are below one switch if they share a root bus, a root port and a further bridge. */
#define STEPS_TO_SWITCH 3

/* What was found on the ways between the GPUs and their rails. */
struct ways {
	struct buffer bridges; /* those that redirect, as a list */
	struct buffer rails;   /* the rails that they affect, as a list */
	bool has_unread;
};

static void add_once(struct buffer *list, const char *name)
{
	if (!text_list_has(buffer_text(list), name))
		buffer_add_text(buffer_next_item(list, ","), name);
}

/* Looks at the bridges of @path that follow its first @shared steps. */
static void follow(struct ways *ways, const struct host *host, const struct rail_port *rail,
		   const char *path, int32_t shared)
{
	char address[HOST_BRIDGE_SIZE];

	for (int32_t step = 1; host_bridges_next(&path, address); step++) {
		if (step < shared)
			continue;

		const struct host_bridge *bridge = host_bridges_find(&host->bridges, address);

		ways->has_unread |= !bridge;
		if (bridge && (bridge->control & ACS_REDIRECTS)) {
			add_once(&ways->bridges, address);
			add_once(&ways->rails, rail->name);
		}
	}
}

/*
 * A GPU's own rails are the closest ones. Unless they share a switch with it, their traffic passes
 * through the CPU anyway.
 */
static void follow_gpu(struct ways *ways, const struct doctor *doctor, const struct host_pci *gpu)
{
	int32_t most = STEPS_TO_SWITCH;

	ARRAY_FOR_EACH(rail, doctor->ports) {
		if (rail->role != ROLE_RAIL)
			continue;

		const int32_t shared = near_shared_steps(gpu->path, rail->device->pci_path);

		most = shared > most ? shared : most;
	}
	ARRAY_FOR_EACH(rail, doctor->ports) {
		if (rail->role != ROLE_RAIL ||
		    near_shared_steps(gpu->path, rail->device->pci_path) != most)
			continue;
		follow(ways, doctor->host, rail, gpu->path, most);
		follow(ways, doctor->host, rail, rail->device->pci_path, most);
	}
}

/* A guest needs ACS, and the bridges that it sees are not the real ones. */
static struct ways find_ways(const struct doctor *doctor)
{
	struct ways ways = { 0 };
	struct sorted gpus;

	if (doctor->host->bridges.virtual_machine)
		return ways;
	doctor->findings->failed |= gpu_list(&gpus, doctor->host) != 0;
	SORTED_FOR_EACH(const struct host_pci, gpu, gpus)
		follow_gpu(&ways, doctor, gpu);
	sorted_free(&gpus);
	doctor->findings->failed |= ways.bridges.failed || ways.rails.failed;
	return ways;
}

static void ways_free(struct ways *ways)
{
	buffer_free(&ways->bridges);
	buffer_free(&ways->rails);
}

enum doctor_data needs_acs(const struct doctor *doctor)
{
	struct ways ways = find_ways(doctor);

	ways_free(&ways);
	return ways.has_unread ? DATA_PARTIAL : DATA_ENOUGH;
}

static void report_acs(struct doctor *doctor, const struct ways *ways)
{
	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "GPUs");
	const char *bridges = buffer_text(&ways->bridges);
	const char *rails = buffer_text(&ways->rails);

	buffer_add_text(&finding->evidence,
			"PCIe Access Control Services (ACS) redirect the traffic between a GPU and "
			"its rail to the CPU, although the two share a PCIe switch. GPUDirect RDMA "
			"is then slow, or fails. This affects");
	for (char name[LIST_MEMBER_SIZE]; text_list_next(&rails, name, sizeof(name));)
		buffer_printf(&finding->evidence, " %s%s", name, rails ? "," : ".");
	buffer_add_text(&finding->fix,
			"Turn off ACS in the firmware's settings, and the IOMMU too, since the "
			"kernel turns ACS on for it. Keep both if this host gives these devices "
			"to virtual machines, which ACS isolates. If the IOMMU is off or in "
			"passthrough mode, this ends the redirection until the next boot:");
	for (char address[HOST_BRIDGE_SIZE]; text_list_next(&bridges, address, sizeof(address));)
		buffer_printf(&finding->commands, "setpci -s %s ECAP_ACS+6.w=0000:%04x\n",
			      TEXT_WORD(address), (unsigned int)ACS_REDIRECTS);
}

void check_acs(struct doctor *doctor)
{
	struct ways ways = find_ways(doctor);

	if (ways.bridges.length)
		report_acs(doctor, &ways);
	ways_free(&ways);
}
