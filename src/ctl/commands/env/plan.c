/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/env/plan.h"

#include <stdlib.h>

#include "util/text.h"

#define MAX_PORTS_NAMED 8

void env_free(struct env_plan *plan)
{
	ARRAY_FOR_EACH(setting, plan->settings)
		buffer_free(&setting->value);
	buffer_free(&plan->spare.value);
	buffer_free(&plan->notes);
	free(plan->settings.items);
	free(plan->rails.items);
	free(plan->answers.items);
}

bool env_failed(const struct env_plan *plan)
{
	ARRAY_FOR_EACH(setting, plan->settings)
		if (setting->value.failed)
			return true;
	return plan->failed || plan->notes.failed;
}

void env_refuse_inherited(struct env_plan *plan, const char *name, const char *would)
{
	const char *value = getenv(name);

	env_refuse(plan, REASON_CONFLICT,
		   "With %s=%.120s in the environment, %s would %s. Unset it.", name,
		   value ? value : "", plan->consumer->name, would);
}

struct buffer *env_add(struct env_plan *plan, const char *name)
{
	struct setting *setting = ARRAY_ADD(plan->settings);

	if (!setting) {
		plan->failed = true;
		setting = &plan->spare;
	}
	setting->name = name;
	return &setting->value;
}

static void check_name(struct env_plan *plan, const char *name, const char *separators)
{
	if (name[0] == '^' || strpbrk(name, separators))
		env_refuse(plan, REASON_UNSAFE_NAME,
			   "%s would not read \"%s\" as one name in a list. Rename it.",
			   plan->consumer->name, name);
}

void env_list_name(struct env_plan *plan, struct buffer *list, const char *name)
{
	check_name(plan, name, ", \t\n\r\v\f");
	if (!text_list_has(buffer_text(list), name))
		buffer_add_text(buffer_next_item(list, ","), name);
}

void env_list_ports(struct env_plan *plan, struct buffer *list)
{
	ARRAY_FOR_EACH(rail, plan->rails) {
		check_name(plan, rail->answer->device, ",:[");
		buffer_printf(list, "%s%s:%d", rail == plan->rails.items ? "" : ",",
			      rail->answer->device, rail->answer->port);
	}
}

bool rail_is_roce(const struct rail *rail)
{
	return rail->answer->transport == RDMAMAP_TRANSPORT_ROCE;
}

bool env_has(const struct env_plan *plan, rail_test test)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if (test(rail))
			return true;
	return false;
}

static int32_t common_index(const struct env_plan *plan, rail_test test)
{
	const struct rail *first = NULL;

	ARRAY_FOR_EACH(rail, plan->rails) {
		if (test && !test(rail))
			continue;
		first = first ? first : rail;
		if (rail->answer->gid_index != first->answer->gid_index)
			return -1;
	}
	return first ? first->answer->gid_index : -1;
}

int32_t env_pin(struct env_plan *plan, rail_test test, int32_t max, const char *advice)
{
	const int32_t index = common_index(plan, test);
	struct buffer ports = { 0 };
	int32_t previous = -2;
	size_t named = 0;

	if (index > max)
		env_refuse(plan, REASON_UNSUPPORTED,
			   "The GID index is %d, and %s takes none above %d. Remove unused "
			   "addresses from the port, then add this one again.",
			   index, plan->consumer->name, max);
	if (index >= 0)
		return index;
	ARRAY_FOR_EACH(rail, plan->rails) {
		const struct rdmamap_answer *answer = rail->answer;

		if ((test && !test(rail)) ||
		    (named++ >= MAX_PORTS_NAMED && answer->gid_index == previous))
			continue;
		previous = answer->gid_index;
		buffer_printf(buffer_next_item(&ports, ", "), "%s:%d has %d", answer->device,
			      answer->port, answer->gid_index);
	}
	env_refuse(plan, REASON_OTHER_GID,
		   "%s would use another GID: it needs one GID index for all ports, and %s. %s",
		   plan->consumer->name, buffer_text(&ports), advice);
	buffer_free(&ports);
	return -1;
}

static bool is_in_partition(const struct rail *rail)
{
	return rail->answer->transport == RDMAMAP_TRANSPORT_IB &&
	       (rail->answer->address[0] || rail->answer->pkey_index > 0);
}

bool env_names_partition(const struct env_plan *plan)
{
	return env_has(plan, is_in_partition);
}

static int32_t pkey_index_of(const struct rail *rail)
{
	return rail->answer->pkey_index > 0 ? rail->answer->pkey_index : 0;
}

int32_t env_pkey_index(struct env_plan *plan)
{
	const struct rail *first = plan->rails.items;

	ARRAY_FOR_EACH(rail, plan->rails)
		if (pkey_index_of(rail) != pkey_index_of(first))
			env_refuse(plan, REASON_PORTS_DIFFER,
				   "%s takes one P_Key index for all ports, and %s:%d has %d while "
				   "%s:%d has %d. Ask for fewer ports.",
				   plan->consumer->name, first->answer->device, first->answer->port,
				   pkey_index_of(first), rail->answer->device, rail->answer->port,
				   pkey_index_of(rail));
	return pkey_index_of(first);
}

bool env_accepts(const struct env_plan *plan, const struct rail *rail, const struct host_gid *entry)
{
	ARRAY_FOR_EACH(answer, plan->answers)
		if (answer_same_port(answer, rail->answer) && answer->gid_index == entry->index)
			return true;
	return false;
}
