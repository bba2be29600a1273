/* SPDX-License-Identifier: BSD-2-Clause */
/* Mooncake's transfer engine, which has one port number and one GID index for all devices. */
#include <stdlib.h>

#include "ctl/commands/env/plan.h"

#define MAX_GID_INDEX 255

static void set_devices(struct env_plan *plan, const char *name)
{
	struct buffer *list = env_add(plan, name);

	ARRAY_FOR_EACH(rail, plan->rails)
		env_list_name(plan, list, rail->answer->device);
}

static void set_gid(struct env_plan *plan)
{
	const char *nccl_index = consumers[CONSUMER_NCCL].variables->index;
	const int32_t index = env_pin(plan, NULL, MAX_GID_INDEX, "Ask for fewer ports.");

	env_set(plan, "MC_GID_INDEX", "%d", index);
	if (predict_mooncake_prefers_nccl() &&
	    (getenv(nccl_index) || env_serves(plan, CONSUMER_NCCL) ||
	     env_serves(plan, CONSUMER_RCCL)))
		env_set(plan, nccl_index, "%d", index);
}

void env_mooncake(struct env_plan *plan)
{
	const struct rdmamap_answer *first = plan->rails.items[0].answer;

	if (getenv("MC_CUSTOM_TOPO_JSON"))
		env_refuse_inherited(plan, "MC_CUSTOM_TOPO_JSON", "use the devices of that file");
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail->answer->port != first->port)
			env_refuse(plan, REASON_PORTS_DIFFER,
				   "mooncake takes one port number for all devices, and both %s:%d "
				   "and %s:%d match. Ask for fewer ports.",
				   first->device, first->port, rail->answer->device,
				   rail->answer->port);
	set_devices(plan, "MC_TE_FILTERS");
	/* Mooncake Store has a list of its own. */
	if (getenv("MC_MS_FILTERS"))
		set_devices(plan, "MC_MS_FILTERS");
	env_set(plan, "MC_IB_PORT", "%d", first->port);
	set_gid(plan);
	env_set_pkey_index(plan);
	env_limit_mtu(plan, "MC_MTU");
}
