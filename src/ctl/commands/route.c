/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "ctl/common/question.h"
#include "ctl/output/answers.h"

static int ask(struct invocation *invocation, struct rtnl *rtnl)
{
	const struct route_request request = { .peer = invocation->arguments.items[0],
					       .from = option_value(invocation, "--from"),
					       .filters = &invocation->filters,
					       .all = option_value(invocation, "--all") };
	route_list results = { 0 };
	struct rdmamap_why why = { 0 };
	const int result = selector_route(rtnl, &invocation->source.map, &request, &results, &why);
	const int status = result < 0 ? question_failure(result, &why)
				      : output_routes(invocation, &results, &why);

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
