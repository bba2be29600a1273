/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "ctl/common/question.h"
#include "ctl/output/answers.h"

static bool has_port(const route_list *results, const answer_list *left_out,
		     const struct rdmamap_answer *rail)
{
	ARRAY_FOR_EACH(result, *results)
		if (answer_same_port(&result->answer, rail))
			return true;
	ARRAY_FOR_EACH(other, *left_out)
		if (answer_same_port(other, rail))
			return true;
	return false;
}

/* The active ports with an address like that of the first result, and no result themselves. */
static int find_left_out(const struct invocation *invocation, const route_list *results,
			 answer_list *left_out)
{
	const struct rdmamap_answer *first = &results->items[0].answer;
	struct selection selection;

	if (results->items[0].hop.local || !answer_is_routable(first) ||
	    selector_resolve(&invocation->filters, &invocation->source.map, &selection,
			     &(struct rdmamap_why){ 0 }))
		return 0;
	LOOKUP_FOR_EACH(rail, &invocation->source.map, &selection.lookup)
		if (answer_is_active(rail) && rail->family == first->family &&
		    answer_is_routable(rail) && !has_port(results, left_out, rail) &&
		    ARRAY_APPEND(*left_out, *rail))
			return -ENOMEM;
	return 0;
}

static void name_left_out(const char *peer, const answer_list *left_out)
{
	struct buffer rails = { 0 };

	ARRAY_FOR_EACH(rail, *left_out)
		buffer_printf(buffer_next_item(&rails, ", "), "%s on %s (%s:%d)", rail->address,
			      rail->netdev, rail->device, rail->port);
	if (left_out->count)
		complain("left out, with no route to %s: %s", peer, buffer_text(&rails));
	buffer_free(&rails);
}

static int ask(struct invocation *invocation, struct rtnl *rtnl)
{
	const struct route_request request = { .peer = invocation->arguments.items[0],
					       .from = option_value(invocation, "--from"),
					       .filters = &invocation->filters,
					       .all = option_value(invocation, "--all") };
	route_list results = { 0 };
	struct rdmamap_why why = { 0 };
	answer_list left_out = { 0 };
	int result = selector_route(rtnl, &invocation->source.map, &request, &results, &why);

	if (result > 0 && request.all && !request.from)
		result = find_left_out(invocation, &results, &left_out);

	const int status = result < 0 ? question_failure(result, &why)
				      : output_routes(invocation, &results, &left_out, &why);

	if (!invocation->json)
		name_left_out(request.peer, &left_out);
	free(left_out.items);
	free(results.items);
	return status;
}

static int run(struct invocation *invocation)
{
	struct source *source = &invocation->source;
	struct rtnl rtnl;
	int status = output_check_fields(invocation, OUTPUT_ROUTE);

	if (!status)
		status = source_load(source, SOURCE_MAP);
	if (status)
		return status;
	if (!source->is_here && !(source->map.header->flags & SNAPSHOT_REPLAY))
		return fail(STATUS_NO_MAP,
			    "the daemon of %s serves another network namespace, whose routes "
			    "cannot be seen from here. Ask its socket, or use --direct.",
			    runtime_dir_of(source->directory));

	const int err = rtnl_open(&rtnl);

	if (err)
		return fail(STATUS_NO_MAP, "cannot open rtnetlink: %s", strerror(-err));
	status = ask(invocation, &rtnl);
	rtnl_close(&rtnl);
	return status;
}

static const struct command_option options[] = {
	{ "--from", "ADDR", "with this source address bound", 0 },
	{ "--all", NULL, "every rail that can reach the peer", 0 },
	{ 0 },
};

const struct command command_route = {
	.name = "route",
	.arguments = "PEER",
	.summary = "Print the local address, port and GID index that reach a peer.",
	.options = options,
	.run = run,
	.min_arguments = 1,
	.max_arguments = 1,
	.takes = TAKES_ANSWER_OPTIONS,
};
