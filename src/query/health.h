/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of a map and its daemon, for the socket's Status method and for rdma-mapctl status. */
#ifndef QUERY_HEALTH_H
#define QUERY_HEALTH_H

#include "snapshot/snapshot.h"
#include "util/json_writer.h"

struct health {
	const char *source; /* "daemon", "scan" or "replay" */
	double age;	    /* in seconds, since the map last changed */
	uint32_t answers;
	uint32_t active;
	uint32_t unmapped; /* addresses that have no port */
};

/* @page is NULL if no daemon made the snapshot. */
struct health health_of(const struct snapshot *snapshot, const struct status_page *page);
/* Writes the state as members of the JSON object that is open. */
void health_write_json(struct json_writer *json, const struct snapshot *snapshot,
		       const struct status_page *page);

#endif
