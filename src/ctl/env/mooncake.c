/* SPDX-License-Identifier: BSD-2-Clause */
/* Mooncake's transfer engine, which has one port number and one GID index for all devices. */
#include <stdlib.h>

#include "ctl/env/plan.h"

#define MAX_GID_INDEX 255

static void set_devices(struct plan *plan, const char *name)
{
	struct buffer *list = plan_add(plan, name);

	ARRAY_FOR_EACH(rail, plan->rails)
		plan_list_name(plan, list, rail->answer->device);
}

void plan_mooncake(struct plan *plan)
{
	const struct rdmamap_answer *first = plan->rails.items[0].answer;

	if (getenv("MC_FORCE_TCP"))
		plan_refuse_inherited(plan, "MC_FORCE_TCP", "use no RDMA port");
	if (getenv("MC_CUSTOM_TOPO_JSON"))
		plan_refuse_inherited(plan, "MC_CUSTOM_TOPO_JSON", "use the devices of that file");
	if (getenv("MC_TE_FILTERS_EXCLUDE"))
		plan_refuse_inherited(plan, "MC_TE_FILTERS_EXCLUDE", "leave devices out");
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail->answer->port != first->port)
			plan_refuse(
				plan, REASON_PORTS_DIFFER,
				"mooncake takes one port number for all devices, and both %s:%d "
				"and %s:%d match. Ask for fewer ports.",
				first->device, first->port, rail->answer->device,
				rail->answer->port);
	set_devices(plan, "MC_TE_FILTERS");
	/* Mooncake Store has a list of its own. */
	if (getenv("MC_MS_FILTERS"))
		set_devices(plan, "MC_MS_FILTERS");
	plan_set(plan, "MC_IB_PORT", "%d", first->port);
	plan_set(plan, "MC_GID_INDEX", "%d",
		 plan_pin(plan, NULL, MAX_GID_INDEX, "Ask for fewer ports."));
	if (plan_names_partition(plan) || (plan_has(plan, rail_is_roce) && getenv("MC_PKEY_INDEX")))
		plan_set(plan, "MC_PKEY_INDEX", "%d", plan_pkey_index(plan));
}
