/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "ctl/common/question.h"
#include "ctl/output/answers.h"

/* For people: each address's answers together, netdev by netdev, and what has no port last. */
static int compare_places(const void *left, const void *right)
{
	const struct rdmamap_answer *a = left;
	const struct rdmamap_answer *b = right;
	const int order = memcmp(a->address_bytes, b->address_bytes, sizeof(a->address_bytes));

	if (!a->device[0] != !b->device[0])
		return a->device[0] ? -1 : 1;
	if (a->ifindex != b->ifindex)
		return COMPARE((uint32_t)a->ifindex, (uint32_t)b->ifindex);
	if (a->family != b->family || order)
		return a->family != b->family ? COMPARE(a->family, b->family) : order;
	if (a->state != b->state)
		return COMPARE(a->state, b->state);
	if (a->ibdev_index != b->ibdev_index)
		return COMPARE(a->ibdev_index, b->ibdev_index);
	return a->port != b->port ? COMPARE(a->port, b->port) : COMPARE(b->gid_type, a->gid_type);
}

static int run(struct invocation *invocation)
{
	const char *target = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
	answer_list answers = { 0 };
	struct selector selector;
	struct rdmamap_why why;

	if (output_check_fields(invocation, OUTPUT_SHOW) ||
	    question_selector(invocation, target, &selector))
		return STATUS_BAD_INPUT;

	int status = source_load(&invocation->source, SOURCE_MAP);

	if (status)
		return status;

	const int err = selector_run(&selector, &invocation->source.map, true, &answers, &why);

	if (!invocation->json && !option_value(invocation, "-o"))
		array_sort(answers.items, answers.count, sizeof(*answers.items), compare_places);
	/* The whole list is an answer even on a host without RDMA. */
	if (!err && !selector.is_set)
		why.reason[0] = '\0';
	status = err ? question_failure(err, &why)
		     : output_answers(invocation, OUTPUT_SHOW, &answers, &why);
	free(answers.items);
	return status;
}

const struct command command_show = {
	.name = "show",
	.arguments = "[TARGET]",
	.summary = "List every address and every RDMA port, mapped or not (the default).",
	.run = run,
	.max_arguments = 1,
	.takes = TAKES_ANSWER_OPTIONS,
};
