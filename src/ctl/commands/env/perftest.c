/* SPDX-License-Identifier: BSD-2-Clause */
/* ib_write_bw and its kin, which take one port, and take it as options. */
#include "ctl/commands/env/plan.h"

#define MAX_GID_INDEX 64

/* -R may stand in a group of options that have no value, such as -FR. */
static bool asks_for_rdma_cm(const char *word)
{
	if (word[0] != '-')
		return false;
	return word[1] == '-' ? strncmp(word, "--rdma_cm", strlen("--rd")) == 0
			      : word[1 + strspn(word + 1, "aFbeNCHUzgOE")] == 'R';
}

static void add_option(struct env_plan *plan, const char *option, int32_t value)
{
	buffer_add_text(env_add(plan, NULL), option);
	env_set(plan, NULL, "%d", value);
}

void env_perftest(struct env_plan *plan)
{
	const struct rdmamap_answer *best = plan->rails.items[0].answer;

	plan->rails.count = 1;
	for (char **word = plan->command; word && *word; word++)
		if (asks_for_rdma_cm(*word))
			env_refuse(
				plan, REASON_CONFLICT,
				"With %s, routing chooses perftest's device. Leave it out, or see "
				"which that is with: rdma-mapctl route PEER",
				*word);
	env_set(plan, NULL, "-d");
	env_set(plan, NULL, "%s", best->device);
	add_option(plan, "-i", best->port);
	/* On InfiniBand an index only adds a routing header to every packet. */
	if (best->transport != RDMAMAP_TRANSPORT_IB || best->gid_index > 0)
		add_option(plan, "-x", env_pin(plan, NULL, MAX_GID_INDEX, ""));
	if (best->pkey_index > 0)
		add_option(plan, "--pkey_index", best->pkey_index);
}
