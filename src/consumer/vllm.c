/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes vLLM's table from GPU to card, and the settings of UCX, through which vLLM's NIXL connector
 * sends. Each worker looks its GPU up in the table, and puts the card's name into the variables
 * that VLLM_NIC_SELECTION_VARS names.
 */
#include "consumer/gpus.h"
#include "consumer/shared.h"
#include "util/text.h"

#define TABLE "VLLM_GPU_NIC_PCIE_MAPPING"
#define SELECTION "VLLM_NIC_SELECTION_VARS"

/* vLLM takes the first device, by name, that is the PCI function itself. */
static void check_reachable(struct job_plan *plan, const struct host_device *device)
{
	if (!device->pci[0] || device->function == RDMAMAP_FUNCTION_SF)
		plan_refuse(
			plan, REASON_UNSUPPORTED,
			"vLLM finds a card by its PCI address, but %s has none of its own. Give "
			"ucx as the consumer instead of vllm.",
			device->name);
	ARRAY_FOR_EACH(other, plan->survey->host->devices)
		if (strcmp(other->pci, device->pci) == 0 &&
		    other->function != RDMAMAP_FUNCTION_SF && strcmp(other->name, device->name) < 0)
			plan_refuse(
				plan, REASON_UNSUPPORTED,
				"vLLM finds a card by its PCI address, and would take %s for %s. "
				"Give ucx as the consumer instead of vllm.",
				other->name, device->name);
}

static bool share_port_number(const struct rail_port *a, const struct rail_port *b)
{
	return a->port->number == b->port->number;
}

/* The table goes by PCI address, so it does no harm to list GPUs that the job does not use. */
static const gpu_pointers *gpus_of_table(const struct job_gpus *gpus)
{
	return gpus->unclear_by ? &gpus->all : &gpus->own;
}

static void set_table(struct job_plan *plan, const gpu_pointers *gpus)
{
	const struct host *host = plan->survey->host;
	struct buffer *table = plan_add(plan, TABLE);

	ARRAY_FOR_EACH(gpu, *gpus) {
		const struct host_device *device =
			plan->rails.chosen.items[near_pick(host, *gpu, 0, &plan->rails.chosen)]
				.device;

		check_reachable(plan, device);
		buffer_printf(buffer_next_item(table, ","), "%s=%s", (*gpu)->address, device->pci);
	}
}

/* Keeps the user's own variables in the selection, and makes sure that the list of UCX is one. */
static void set_selection(struct job_plan *plan)
{
	const char *inherited = environment_text(plan->environment, SELECTION);
	struct buffer *selection = plan_add(plan, SELECTION);

	buffer_printf(selection, "%s:%d", ucx_variables.list,
		      plan->rails.chosen.items->port->number);
	for (char item[128]; text_list_next_word(&inherited, item, sizeof(item));)
		if (*item && strncmp(item, ucx_variables.list, strlen(ucx_variables.list)) != 0)
			buffer_printf(selection, ",%s", item);
}

/* vLLM adds the worker's card to a list that is already set, and the worker would use them all. */
static void leave_list_to_vllm(struct job_plan *plan)
{
	if (plan_serves(plan, "ucx") || plan_serves(plan, "openmpi"))
		plan_note(plan,
			  "Every worker of vLLM can use all the rails, because another consumer "
			  "needs "
			  "them in %s. To give each worker only its own card, leave that consumer "
			  "out.",
			  ucx_variables.list);
	else if (environment_text(plan->environment, ucx_variables.list))
		plan_add(plan, ucx_variables.list);
	else
		plan_remove(plan, ucx_variables.list);
}

static void note_limits(struct job_plan *plan, const struct job_gpus *gpus)
{
	const struct host_device *other = plan_find_other_device(plan);

	if (other)
		plan_note(
			plan,
			"The table needs vLLM 0.23 or later. Earlier releases use %s too, so give "
			"them ucx as the consumer.",
			other->name);
	if (!gpus->are_nvidias)
		plan_note(plan,
			  "vLLM 0.23 can apply the table only to NVIDIA's GPUs. If it fails with "
			  "NotImplementedError, give ucx as the consumer.");
}

static void make_settings(struct job_plan *plan)
{
	struct job_gpus gpus =
		gpus_read(plan->survey->host, plan->environment, &plan->rails.failed);

	gpus_require(plan, &gpus);
	plan_require_one_port_number(plan, share_port_number);
	set_table(plan, gpus_of_table(&gpus));
	set_selection(plan);
	ucx_set(plan);
	leave_list_to_vllm(plan);
	note_limits(plan, &gpus);
	gpus_free(&gpus);
}

/* True if one side of a pair in @table is the PCI address @wanted. */
static bool table_has(const char *table, const char *wanted)
{
	char address[HOST_PCI_SIZE];

	for (char pair[64]; text_list_next(&table, pair, sizeof(pair));)
		for (char *rest = pair, *side; (side = strsep(&rest, "="));)
			if (near_read_address(address, text_trim(side)) &&
			    strcmp(address, wanted) == 0)
				return true;
	return false;
}

/* An inherited table narrows the choice as a list does, unless it was made for other GPUs. */
static const char *find_table(struct environment *environment, const struct host *host)
{
	const char *table = environment_text(environment, TABLE);

	if (!table)
		return NULL;

	struct job_gpus gpus = gpus_read(host, environment, &environment->failed);
	const gpu_pointers *listed = gpus_of_table(&gpus);

	ARRAY_FOR_EACH(gpu, *listed)
		if (table && !table_has(table, (*gpu)->address))
			table = NULL;
	gpus_free(&gpus);
	return table;
}

static const char *excluded_by(const struct job_client *client, const struct host *host,
			       const struct rail_port *port, const struct rdmamap_answer *answer)
{
	/* The table stops counting when doctor plans a job without the variable. */
	const bool has_table = client->table && environment_text(&client->environment, TABLE);

	(void)host;
	(void)answer;
	return has_table && !table_has(client->table, port->device->pci)
		       ? TABLE
		       : list_excludes(client_list_of(client), port);
}

const struct consumer consumer_vllm = {
	.name = "vllm",
	.title = "vLLM",
	.variables = &ucx_variables,
	.uses = IB_AND_ROCE,
	.mixes = IB_AND_ROCE,
	.read = ucx_read_files,
	.find_table = find_table,
	.turned_off_by = ucx_turned_off_by,
	.excluded_by = excluded_by,
	.pick_gid = ucx_pick_gid,
	.plan = make_settings,
};
