/* SPDX-License-Identifier: BSD-2-Clause */
/* Works out which GPUs a job has, and compares their NUMA nodes with those of its rails. */
#include "consumer/gpus.h"

#include "rails/near.h"
#include "util/text.h"

/* CUDA ends the list at a negative number, so "-1" hides all GPUs. */
static int read_visible(struct job_gpus *gpus, const char *list)
{
	int64_t number = 0;

	for (char item[64];
	     text_list_next_word(&list, item, sizeof(item)) && *item && *item != '-';) {
		if (!text_to_number(item, 0, (int64_t)gpus->all.count - 1, &number)) {
			gpus->has_uuid =
				strncmp(item, "GPU-", 4) == 0 || strncmp(item, "MIG-", 4) == 0;
			gpus->has_stranger = !gpus->has_uuid;
			gpus->unclear_by = GPUS_VISIBLE;
			break;
		}
		if (ARRAY_APPEND(gpus->own, gpus->all.items[number]))
			return -ENOMEM;
	}
	return 0;
}

struct job_gpus gpus_read(const struct host *host, const struct environment *environment,
			  bool *failed)
{
	static const char *const of_amd[] = { "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES" };
	const char *visible = environment_get(environment, GPUS_VISIBLE);
	struct job_gpus gpus = { 0 };
	struct sorted listed;

	*failed |= gpu_list(&listed, host) != 0;
	SORTED_FOR_EACH(const struct host_pci, gpu, listed)
		*failed |= ARRAY_APPEND(gpus.all, gpu) || (!visible && ARRAY_APPEND(gpus.own, gpu));
	sorted_free(&listed);
	if (!gpus.all.count)
		return gpus;
	gpus.are_nvidias = gpus.all.items[0]->vendor == VENDOR_NVIDIA;
	*failed |= visible && read_visible(&gpus, visible);
	for (size_t i = 0; !gpus.are_nvidias && !gpus.unclear_by && i < ARRAY_SIZE(of_amd); i++)
		if (environment_get(environment, of_amd[i]))
			gpus.unclear_by = of_amd[i];
	return gpus;
}

void gpus_free(struct job_gpus *gpus)
{
	free(gpus->all.items);
	free(gpus->own.items);
	*gpus = (struct job_gpus){ 0 };
}

void gpus_require(struct job_plan *plan, const struct job_gpus *gpus)
{
	if (!gpus->all.count)
		plan_refuse(plan, REASON_NOT_FOUND, "%s, so there is no table from GPU to card.",
			    gpu_can_tell(plan->survey->host)
				    ? "This process has no GPU"
				    : "This map does not say which PCI devices are GPUs");
	else if (gpus->has_stranger)
		plan_refuse_inherited(plan, GPUS_VISIBLE, "ask for a GPU that this process lacks");
	else if (!gpus->own.count && !gpus->has_uuid)
		plan_refuse_inherited(plan, GPUS_VISIBLE, "have no GPU");
}

/*
 * Counts the job's GPUs on NUMA @node. The count is 0 if it is not known which GPUs the job has.
 *
 * Only NVIDIA's driver shows which GPUs a container or a scheduler hides. To avoid a false alarm,
 * all the GPUs of another vendor count as the job's.
 */
static size_t count_on_node(const struct job_gpus *gpus, int32_t node)
{
	const gpu_pointers *list = gpus->are_nvidias ? &gpus->own : &gpus->all;
	size_t count = 0;

	if (gpus->are_nvidias && gpus->unclear_by)
		return 0;
	ARRAY_FOR_EACH(gpu, *list)
		count += (*gpu)->numa_node == node;
	return count;
}

/* A job that is put on another port than a rail, such as one for storage, is meant to be there. */
static bool is_alternative(const struct rail_port *port, const struct rail_port *far)
{
	return port->role == ROLE_RAIL && far->role == ROLE_RAIL && port->kind == far->kind;
}

static bool has_port_on(const port_list *ports, int32_t node)
{
	ARRAY_FOR_EACH(port, *ports)
		if (port->device->numa_node == node)
			return true;
	return false;
}

bool gpus_have_near_port(const struct job_gpus *gpus, const port_list *used)
{
	ARRAY_FOR_EACH(port, *used)
		if (count_on_node(gpus, port->device->numa_node))
			return true;
	return false;
}

const struct rail_port *gpus_find_nearer_rail(const struct job_gpus *gpus, const port_list *used,
					      const port_list *ports, struct buffer *sentence)
{
	static const int32_t unknown = -1;
	const struct rail_port *far = used->items;

	if (!used->count || has_port_on(used, unknown) || count_on_node(gpus, unknown))
		return NULL;
	ARRAY_FOR_EACH(port, *ports) {
		if (!is_alternative(port, far) || has_port_on(used, port->device->numa_node) ||
		    !count_on_node(gpus, port->device->numa_node))
			continue;
		buffer_printf(
			sentence,
			"One of the job's GPUs has no selected port on its NUMA node, so its "
			"data takes a slower way between the nodes. %s is on node %d, but a GPU "
			"and the rail %s are on node %d.",
			far->name, far->device->numa_node, port->name, port->device->numa_node);
		return port;
	}
	return NULL;
}

bool gpus_lack_peer_memory(const struct host *host, const port_list *rails)
{
	ARRAY_FOR_EACH(rail, *rails)
		if (rail->device->pci[0])
			return host->peer_memory == 0 && gpu_count(host);
	return false;
}
