/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/report/results.h"

#include "kernel/resources.h"
#include "kernel/sysfs.h"
#include "snapshot/answer.h"

static struct probed_port *find_port(const struct ping_results *results,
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

static void check_gsi(struct ping_results *results)
{
	ARRAY_FOR_EACH(port, results->ports)
		port->gsi_has_failed =
			port->is_soft_roce &&
			resources_gsi_has_failed(port->rail->ibdev_index, port->rail->port);
}

static void add_port_evidence(const struct ping_results *results, struct ping_path *path)
{
	const struct probed_port *port = find_port(results, &path->rail.answer);

	path->seen.is_soft_roce = port && port->is_soft_roce;
	path->seen.gsi_has_failed = port && port->gsi_has_failed;
}

int results_begin(struct ping_results *results, ping_path_list *paths)
{
	ARRAY_FOR_EACH(path, *paths) {
		if (path->why.reason[0] || find_port(results, &path->rail.answer))
			continue;

		struct probed_port *port = ARRAY_ADD(results->ports);

		if (!port)
			return -ENOMEM;
		port->rail = &path->rail.answer;
		port->is_soft_roce = sysfs_is_soft_roce(port->rail->device);
		if (read_port(&port->before, port->rail))
			return -ENOMEM;
	}
	check_gsi(results);
	ARRAY_FOR_EACH(path, *paths)
		add_port_evidence(results, path);
	return 0;
}

static int add_counters(struct ping_results *results, struct ping_result *result)
{
	struct probed_port *port = find_port(results, &result->path->rail.answer);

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

int results_finish(struct ping_results *results, ping_path_list *paths)
{
	check_gsi(results);
	ARRAY_FOR_EACH(path, *paths) {
		if (!path->done) {
			results->unfinished++;
			continue;
		}
		add_port_evidence(results, path);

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

bool mtu_is_one_way(const struct ping_result *result)
{
	return result->diagnosis.steps[STEP_MTU] == OUTCOME_OK &&
	       result->path->seen.sizes.is_one_way && result->path->seen.data != DATA_PASSED;
}
