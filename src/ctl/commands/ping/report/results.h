/* SPDX-License-Identifier: BSD-2-Clause */
/* The judged paths of one run of ping, and the counters that rose during it. */
#ifndef CTL_COMMANDS_PING_REPORT_RESULTS_H
#define CTL_COMMANDS_PING_REPORT_RESULTS_H

#include "ctl/commands/ping/report/diagnosis.h"
#include "kernel/counters.h"

struct probed_port {
	const struct rdmamap_answer *rail;
	counter_list before;
	counter_list risen;
	bool has_failure;
	bool is_soft_roce;
	bool gsi_has_failed;
};

struct ping_result {
	const struct ping_path *path;
	struct diagnosis diagnosis;
	const counter_list *counters; /* of its port if it failed, else NULL */
};

/* Start with the settings set and the rest zero. */
struct ping_results {
	const struct ping_settings *settings;
	ARRAY(struct probed_port) ports;
	ARRAY(struct ping_result) list; /* of the paths that are done */
	size_t failed;
	size_t unfinished;
};

/*
 * Before the probes and after them. Each tells @paths, which must outlive the results, of their
 * ports. 0 or -ENOMEM.
 */
int results_begin(struct ping_results *results, ping_path_list *paths);
int results_finish(struct ping_results *results, ping_path_list *paths);
void results_free(struct ping_results *results);

/* Whether the mtu step passed on the word of small answers alone. */
bool mtu_is_one_way(const struct ping_result *result);

#endif
