/* SPDX-License-Identifier: BSD-2-Clause */
/* UCX. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ctl/commands/env/plan.h"
#include "ctl/common/openmpi.h"

#define MAX_GID_INDEX 255
#define SUBNETS "UCX_IB_ROCE_SUBNETS"

/* One transport's form of a setting, such as UCX_RC_PKEY, beats the general one. */
static void refuse_special_forms(struct env_plan *plan, const char *pattern, const char *general,
				 const char *neutral)
{
	for (char **entry = environ; *entry; entry++) {
		const size_t length = strcspn(*entry, "=");
		char name[64];

		snprintf(name, sizeof(name), "%.*s", (int)length, *entry);
		if (fnmatch(pattern, name, 0) == 0 && strcmp(name, general) != 0 &&
		    (*entry)[length] && (!neutral || strcmp(*entry + length + 1, neutral) != 0))
			env_refuse_inherited(plan, name, "let that override these settings");
	}
}

static struct range subnet_of(const struct rail *rail, bool tight)
{
	const struct ip_address address = ip_from_gid(rail->answer->gid_bytes);
	const int32_t length =
		tight || rail->prefix_len < 0 ? 8 * (int32_t)ip_length(&address) : rail->prefix_len;

	return range_around(&address, length);
}

static bool selects_ours(const struct env_plan *plan, const struct range *subnets, size_t count)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if ((rail_is_roce(rail) ? predict_ucx(rail->port, subnets, count) : 0) !=
		    rail->answer->gid_index)
			return false;
	return true;
}

static bool set_subnets(struct env_plan *plan, bool tight)
{
	struct range *subnets = calloc(plan->rails.count + 1, sizeof(*subnets));
	size_t count = 0;

	if (!subnets) {
		plan->failed = true;
		return true;
	}
	ARRAY_FOR_EACH(rail, plan->rails)
		if (rail_is_roce(rail))
			subnets[count++] = subnet_of(rail, tight);

	const bool right = selects_ours(plan, subnets, count);
	struct buffer *list = right ? env_add(plan, SUBNETS) : NULL;

	for (size_t i = 0; list && i < count; i++) {
		char text[INET6_ADDRSTRLEN + 16];

		snprintf(text, sizeof(text), "%s/%d", IP_TEXT(&subnets[i].network),
			 subnets[i].prefix_len);
		env_list_name(plan, list, text);
	}
	free(subnets);
	return right;
}

/* Before 1.18 UCX ignores the subnets and takes another GID, so they are set only on request. */
static void set_gid(struct env_plan *plan)
{
	if (plan->gid_by == GID_BY_RANGE && env_has(plan, rail_is_roce)) {
		env_set(plan, "UCX_IB_GID_INDEX", "auto");
		if (!set_subnets(plan, false) && !set_subnets(plan, true))
			env_refuse(plan, REASON_OTHER_GID,
				   "No list of subnets makes ucx use these GIDs and no others. Try "
				   "without --gid-by range.");
		return;
	}
	if (plan->gid_by != GID_BY_INDEX && selects_ours(plan, NULL, 0))
		env_set(plan, "UCX_IB_GID_INDEX", "auto");
	else
		env_set(plan, "UCX_IB_GID_INDEX", "%d",
			env_pin(plan, NULL, MAX_GID_INDEX,
				"With UCX 1.18 or later, give --gid-by range."));
	/* Earlier releases warn of a variable that they do not know. */
	if (getenv(SUBNETS))
		env_set(plan, SUBNETS, "all");
}

/* Left to itself, UCX takes each port's first full member, which serves ports that differ. */
static void set_partition(struct env_plan *plan)
{
	const struct rail *first = NULL;

	ARRAY_FOR_EACH(rail, plan->rails) {
		if (!rail->pkey)
			continue;
		first = first ? first : rail;
		if (!((rail->pkey->pkey ^ first->pkey->pkey) & PKEY_PARTITION))
			continue;
		if (plan->names_partition)
			env_refuse(plan, REASON_PORTS_DIFFER,
				   "ucx takes one partition for all ports, and %s:%d has 0x%04x "
				   "while %s:%d has 0x%04x. Ask for fewer ports.",
				   first->answer->device, first->answer->port,
				   (unsigned int)first->pkey->pkey, rail->answer->device,
				   rail->answer->port, (unsigned int)rail->pkey->pkey);
		return;
	}
	if (first)
		env_set(plan, "UCX_IB_PKEY", "0x%x",
			(unsigned int)first->pkey->pkey & PKEY_PARTITION);
	if (plan->names_partition)
		refuse_special_forms(plan, "UCX_*_PKEY", "UCX_IB_PKEY", NULL);
}

void env_set_ucx(struct env_plan *plan)
{
	if (env_has(plan, rail_is_roce))
		refuse_special_forms(plan, "UCX_*ROCE_SUBNETS", SUBNETS,
				     plan->gid_by == GID_BY_RANGE ? NULL : "all");
	env_list_ports(plan, env_add(plan, "UCX_NET_DEVICES"));
	set_gid(plan);
	if (env_wants_partition(plan))
		set_partition(plan);
	env_limit_mtu(plan, "UCX_IB_PATH_MTU");
}

void env_ucx(struct env_plan *plan)
{
	struct openmpi_setting pml;

	env_set_ucx(plan);
	if (!env_serves(plan, CONSUMER_OPENMPI) && openmpi_avoids_ucx(&pml))
		env_note(
			plan,
			"Open MPI will not use UCX or these settings, and can fall back to TCP: %s "
			"has \"pml = %s\". For an MPI program, ask for openmpi in place of ucx.",
			pml.origin, pml.value);
}
