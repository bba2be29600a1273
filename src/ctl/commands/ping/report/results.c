/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/report/results.h"

#include "snapshot/answer.h"

static struct port_counters *find_port(const struct ping_results *results,
				       const struct rdmamap_answer *rail)
{
	ARRAY_FOR_EACH(port, results->ports)
		if (answer_same_port(port->rail, rail))
			return port;
	return NULL;
}

static int read_port(counter_list *counters, const struct rdmamap_answer *rail)
{
	return counters_read(counters, rail->device, rail->port, rail->lower_netdev);
}

int results_begin(struct ping_results *results, const ping_path_list *paths)
{
	ARRAY_FOR_EACH(path, *paths) {
		if (path->why.reason[0] || find_port(results, &path->rail.answer))
			continue;

		struct port_counters *port = ARRAY_ADD(results->ports);

		if (!port)
			return -ENOMEM;
		port->rail = &path->rail.answer;
		if (read_port(&port->before, port->rail))
			return -ENOMEM;
	}
	return 0;
}

static int add_counters(struct ping_results *results, struct ping_result *result)
{
	struct port_counters *port = find_port(results, &result->path->rail.answer);

	if (!port || result->diagnosis.failed == STEP_ROUTE)
		return 0;
	result->counters = &port->risen;
	if (port->has_failure)
		return 0;
	port->has_failure = true;

	const int err = read_port(&port->risen, port->rail);

	counters_keep_risen(&port->risen, &port->before);
	return err;
}

int results_finish(struct ping_results *results, const ping_path_list *paths)
{
	ARRAY_FOR_EACH(path, *paths) {
		if (!path->done) {
			results->unfinished++;
			continue;
		}

		struct ping_result result = { path, diagnose(path, results->settings), NULL };
		const bool failed = result.diagnosis.failed != STEP_COUNT;

		results->failed += failed;
		if ((failed && add_counters(results, &result)) ||
		    ARRAY_APPEND(results->list, result))
			return -ENOMEM;
	}
	return 0;
}

void results_free(struct ping_results *results)
{
	ARRAY_FOR_EACH(port, results->ports) {
		free(port->before.items);
		free(port->risen.items);
	}
	free(results->ports.items);
	free(results->list.items);
}
