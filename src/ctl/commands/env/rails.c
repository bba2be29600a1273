/* SPDX-License-Identifier: BSD-2-Clause */
/* From targets to one answer for each port. */

#include "ctl/commands/env/plan.h"
#include "ctl/common/question.h"

#define LINK_LOCAL_PREFIX_LEN 10

/* Every RoCE port has a link-local GID, set up or not, so one counts only if it is asked for. */
static bool asks_for_link_local(const struct lookup *lookup)
{
	return lookup->filter.gid || ip_is_link_local(&lookup->address) ||
	       (ip_is_link_local(&lookup->subnet) &&
		lookup->filter.prefix_len >= LINK_LOCAL_PREFIX_LEN);
}

static bool is_link_local_roce(const struct rdmamap_answer *answer)
{
	return answer->transport == RDMAMAP_TRANSPORT_ROCE && gid_is_link_local(answer->gid_bytes);
}

/* Keeps those from @first on that a job can use. */
static void keep_usable(struct env_plan *plan, size_t first, bool link_local)
{
	answer_list *answers = &plan->answers;
	const struct rdmamap_answer best = answers->items[first];
	size_t kept = first;

	for (size_t i = first; i < answers->count; i++)
		if (answer_is_active(&answers->items[i]) &&
		    (link_local || !is_link_local_roce(&answers->items[i])))
			answers->items[kept++] = answers->items[i];
	answers->count = kept;
	if (kept == first)
		env_refuse(
			plan, REASON_LINK_LOCAL,
			"%s has only a link-local GID on %s:%d, which no router forwards. Give it "
			"an address, or ask for fe80::/10 to use that GID.",
			best.netdev, best.device, best.port);
}

static int resolve(const struct invocation *invocation, const char *target,
		   struct selector *selector, struct selection *selection)
{
	struct rdmamap_why why;

	if (question_selector(invocation, target, selector))
		return -EINVAL;
	return selector_resolve(selector, &invocation->source.map, selection, &why);
}

static int ask(struct env_plan *plan, const struct invocation *invocation, const char *target)
{
	const size_t first = plan->answers.count;
	struct selection selection;
	struct selector selector;
	struct rdmamap_why why;
	const int status = question_ask(invocation, target, &plan->answers, &why);

	if (status)
		return status;
	if (why.reason[0] && !plan->why.reason[0])
		plan->why = why;
	if (!why.reason[0] && resolve(invocation, target, &selector, &selection) == 0)
		keep_usable(plan, first, asks_for_link_local(&selection.lookup));
	return STATUS_OK;
}

static int32_t asked_prefix_len(const struct invocation *invocation,
				const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);
	struct selection selection;
	struct selector selector;

	for (size_t i = 1; i < invocation->arguments.count; i++)
		if (resolve(invocation, invocation->arguments.items[i], &selector, &selection) ==
			    0 &&
		    selection.lookup.subnet.family &&
		    ip_in_subnet(&address, &selection.lookup.subnet,
				 selection.lookup.filter.prefix_len))
			return selection.lookup.filter.prefix_len;
	return answer->prefix_len;
}

static bool has_rail(const struct env_plan *plan, const struct rdmamap_answer *answer)
{
	ARRAY_FOR_EACH(rail, plan->rails)
		if (answer_same_port(rail->answer, answer))
			return true;
	return false;
}

static void check_transport(struct env_plan *plan, const struct rdmamap_answer *answer)
{
	if (plan->consumer->transports & (1U << answer->transport))
		return;
	env_refuse(
		plan, REASON_UNSUPPORTED,
		"The transport of %s:%d is %s, and no setting points %s at such a port. Leave it "
		"out with --transport or another target.",
		answer->device, answer->port, rdmamap_transport_name(answer->transport),
		plan->consumer->name);
}

static int add_rails(struct env_plan *plan, const struct invocation *invocation)
{
	ARRAY_FOR_EACH(answer, plan->answers) {
		if (has_rail(plan, answer))
			continue;

		const struct host_device *device =
			host_find_device(plan->host, answer->ibdev_index);
		const struct host_port *port = device ? host_find_port(device, answer->port) : NULL;

		if (!port || answer->transport < 0 || answer->transport > RDMAMAP_TRANSPORT_OTHER)
			return fail(STATUS_NO_MAP, "the snapshot's host lacks %s:%d",
				    answer->device, answer->port);
		if (ARRAY_APPEND(plan->rails,
				 { answer, port, asked_prefix_len(invocation, answer) }))
			return fail_out_of_memory();
		check_transport(plan, answer);
	}
	return STATUS_OK;
}

int env_find_rails(struct env_plan *plan, const struct invocation *invocation)
{
	int status = invocation->arguments.count > 1 ? STATUS_OK : ask(plan, invocation, NULL);

	for (size_t i = 1; !status && i < invocation->arguments.count; i++)
		status = ask(plan, invocation, invocation->arguments.items[i]);
	if (!status)
		status = question_narrow(invocation, &plan->answers, &plan->why);
	return status || plan->why.reason[0] ? status : add_rails(plan, invocation);
}
