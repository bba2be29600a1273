/* SPDX-License-Identifier: BSD-2-Clause */
/* The InfiniBand partition of a job: the one that it names, else one that it inherits or needs. */
#include "diag/partition.h"

#include "ctl/commands/env/plan.h"

/* A parent's address names index 0 only if a job can talk there. */
static const struct host_pkey *named_partition(const struct env_plan *plan, const struct rail *rail)
{
	const struct rdmamap_answer *answer = rail->answer;

	if (plan->chooses || !rail->pkey)
		return NULL;
	if (answer->pkey_index > 0 || plan->invocation->filters.pkey)
		return partition_at(rail->port, answer->pkey_index);
	return answer->address[0] && rail->pkey->index == 0 ? rail->pkey : NULL;
}

static const struct rdmamap_answer *answer_in_partition(const struct env_plan *plan,
							const struct rail *rail)
{
	ARRAY_FOR_EACH(answer, plan->answers)
		if (answer_same_port(answer, rail->answer) && answer_is_routable(answer) &&
		    answer->pkey_index == rail->pkey->index)
			return answer;
	return rail->answer;
}

void env_choose_partitions(struct env_plan *plan)
{
	ARRAY_FOR_EACH(rail, plan->rails) {
		const struct host_pkey *named = named_partition(plan, rail);

		plan->names_partition |= named != NULL;
		if (named)
			rail->pkey = named;
		else if (rail->pkey)
			rail->answer = answer_in_partition(plan, rail);
	}
}

static void note_limited(struct env_plan *plan, const struct rail *rail,
			 const struct host_pkey *entry)
{
	env_note(plan,
		 "%s:%d is a limited member of partition 0x%04x, so it reaches only full members.",
		 rail->answer->device, rail->answer->port,
		 (unsigned int)entry->pkey & PKEY_PARTITION);
}

static void note_inherited(struct env_plan *plan, const struct partition_setting *setting)
{
	ARRAY_FOR_EACH(rail, plan->rails) {
		const struct host_pkey *entry = partition_of_setting(rail->port, setting);

		if (!rail->pkey || (entry && partition_is_full(entry)))
			continue;
		if (entry)
			note_limited(plan, rail, entry);
		else
			env_note(plan,
				 "%s=%s is inherited, and %s:%d has no such P_Key, so %s will fail "
				 "there. Unset it.",
				 setting->variable, variable_text(setting->variable),
				 rail->answer->device, rail->answer->port, plan->consumer->name);
		return;
	}
}

static const struct rail *find_limited(const struct env_plan *plan)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail->pkey && !partition_is_full(rail->pkey))
			return rail;
	return NULL;
}

static const struct rail *find_moved(const struct env_plan *plan)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail->pkey && rail->pkey->index > 0)
			return rail;
	return NULL;
}

bool env_wants_partition(struct env_plan *plan)
{
	const struct partition_setting inherited = partition_inherited(plan->consumer);
	const struct rail *limited = find_limited(plan);
	const struct rail *moved = find_moved(plan);

	if (inherited.number >= 0 && !plan->names_partition) {
		note_inherited(plan, &inherited);
		return false;
	}
	if (limited)
		note_limited(plan, limited, limited->pkey);
	if (moved && !plan->names_partition)
		env_note(plan,
			 "P_Key index 0 of %s:%d is no full member, so the job gets partition "
			 "0x%04x at index %d. --pkey asks for another.",
			 moved->answer->device, moved->answer->port,
			 (unsigned int)moved->pkey->pkey & PKEY_PARTITION, moved->pkey->index);
	return plan->names_partition || moved;
}

static int32_t pkey_index_of(const struct rail *rail)
{
	return rail->pkey ? rail->pkey->index : 0;
}

/* A RoCE port has index 0 alone, whatever was inherited from an InfiniBand cluster's profile. */
void env_set_pkey_index(struct env_plan *plan)
{
	const char *variable = plan->consumer->variables->pkey;
	const char *inherited = partition_inherited(plan->consumer).variable;
	const struct rail *first = plan->rails.items;

	if (!env_wants_partition(plan) && !(rail_is_roce(first) && getenv(inherited)))
		return;
	if (inherited != variable)
		env_set(plan, inherited, "-1");
	ARRAY_FOR_EACH(rail, plan->rails)
		if (pkey_index_of(rail) != pkey_index_of(first))
			env_refuse(plan, REASON_PORTS_DIFFER,
				   "%s takes one P_Key index for all ports, and %s:%d has %d while "
				   "%s:%d has %d. Ask for fewer ports.",
				   plan->consumer->name, first->answer->device, first->answer->port,
				   pkey_index_of(first), rail->answer->device, rail->answer->port,
				   pkey_index_of(rail));
	env_set(plan, variable, "%d", pkey_index_of(first));
}
