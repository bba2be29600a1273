/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl show: lists every address and port, or with --brief one row for each port. */
#include <stdlib.h>

#include "ctl/common/question.h"
#include "ctl/output/answers.h"
#include "rails/rails.h"
#include "util/text.h"

typedef ARRAY(struct output_port) output_port_list;

/* The table is sorted by netdev and address, and addresses that have no port come last. */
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

/* Sorts by name, with mlx5_2 before mlx5_10. */
static int compare_ports(const void *left, const void *right)
{
	const struct rdmamap_answer *a = &((const struct output_port *)left)->best;
	const struct rdmamap_answer *b = &((const struct output_port *)right)->best;
	const int order = strverscmp(a->device, b->device);

	return order ? order : COMPARE(a->port, b->port);
}

/* The answers for a list of targets are sorted only within each target, so they are compared. */
static bool is_better(const struct rdmamap_answer *a, const struct rdmamap_answer *b)
{
	if (a->state != b->state)
		return a->state < b->state;
	if (answer_is_routable(a) != answer_is_routable(b))
		return answer_is_routable(a);
	return a->family == AF_INET && b->family == AF_INET6;
}

/* Returns each port's best answer, at the port's position in the survey. Free the result. */
static const struct rdmamap_answer **find_best_answers(const struct survey *survey,
						       const answer_list *answers)
{
	const struct rdmamap_answer **all =
		calloc(survey->ports.count + 1, sizeof(const struct rdmamap_answer *));

	ARRAY_FOR_EACH(answer, *answers) {
		const struct rail_port *port =
			all ? ports_find(&survey->ports, answer->ibdev_index, answer->port) : NULL;
		const struct rdmamap_answer **best = port ? &all[port - survey->ports.items] : NULL;

		if (best && (!*best || is_better(answer, *best)))
			*best = answer;
	}
	return all;
}

/* A port without an answer gets a row only if "-o role" asks about all ports. */
static int list_ports(output_port_list *ports, const struct invocation *invocation,
		      const answer_list *answers, struct rdmamap_why *why)
{
	const bool wants_all = text_list_has(buffer_text(&invocation->fields), "role") &&
			       !invocation->arguments.count && !invocation->filters.is_set;
	const struct survey *survey = &invocation->source.survey;
	const struct rdmamap_answer **all = find_best_answers(survey, answers);
	struct rails rails;
	int err = rails_choose(&rails, survey, &rails_plain_question);

	*why = rails.why;
	err = all ? err : -ENOMEM;
	for (size_t i = 0; !err && i < rails.ports.count; i++) {
		const struct rail_port *port = &rails.ports.items[i];
		const struct rdmamap_answer *best =
			port->is_hidden && wants_all ? port->best : all[i];

		if (best)
			err = ARRAY_APPEND(*ports,
					   { .best = *best, .role = port_role_name(port->role) });
	}
	rails_free(&rails);
	free(all);
	return err;
}

static int add_gpus(output_port_list *ports, const struct host *host)
{
	struct sorted gpus;
	int err = gpu_list(&gpus, host);

	ARRAY_FOR_EACH(port, *ports)
		err = err ? err : near_find_gpus(host, gpus, &port->best, &port->gpus);
	sorted_free(&gpus);
	return err;
}

static int print_brief(const struct invocation *invocation, const answer_list *answers,
		       const struct rdmamap_why *why)
{
	output_port_list ports = { 0 };
	struct rdmamap_why failure;
	int err = list_ports(&ports, invocation, answers, &failure);

	err = err ? err : add_gpus(&ports, &invocation->source.host);
	array_sort(ports.items, ports.count, sizeof(*ports.items), compare_ports);

	const int status = err ? question_failure(err, &failure)
			       : output_answers(invocation, ROWS(&brief_columns, ports), NULL, why);

	if (!status && !ports.count && !invocation->json)
		complain("the map has no RDMA port; rdma-mapctl doctor may know why");
	ARRAY_FOR_EACH(port, ports)
		free(port->gpus.items);
	free(ports.items);
	return status;
}

static int print_all(const struct invocation *invocation, answer_list *answers,
		     const struct rdmamap_why *why)
{
	if (!invocation->json && !option_value(invocation, "-o"))
		array_sort(answers->items, answers->count, sizeof(*answers->items), compare_places);
	return output_answers(invocation, ROWS(&show_columns, *answers), NULL, why);
}

static int run(struct invocation *invocation)
{
	const char *target = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
	const bool brief = option_value(invocation, "--brief");
	answer_list answers = { 0 };
	struct selector selector;
	struct rdmamap_why why;

	if (question_selector(invocation, target, &selector))
		return STATUS_BAD_INPUT;

	int status = brief ? source_survey(&invocation->source)
			   : source_load(&invocation->source, SOURCE_MAP);

	if (status)
		return status;

	const int err = selector_run(&selector, &invocation->source.map, true, &answers, &why);

	/* Without a target or a filter, show succeeds even on a host that has no RDMA. */
	if (!err && !selector.is_set)
		why.reason[0] = '\0';
	if (err)
		status = question_failure(err, &why);
	else if (brief)
		status = print_brief(invocation, &answers, &why);
	else
		status = print_all(invocation, &answers, &why);
	free(answers.items);
	return status;
}

const struct command command_show = {
	.name = "show",
	.arguments = "[TARGET]",
	.summary = "List every address and every RDMA port, mapped or not (the default).",
	.options =
		(const struct command_option[]){
			OPTION("--brief", NULL, "show one row for each port, with its best address",
			       .columns = &brief_columns),
			{ 0 } },
	.columns = &show_columns,
	.run = run,
	.max_arguments = 1,
	.takes = TAKES_TARGETS | TAKES_ANSWER_OPTIONS,
};
