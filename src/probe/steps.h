/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The steps that probe one path, in the order in which they run. Each has its own file, and writes
 * what it observes to path->seen. Deadlines are by pace_now().
 */
#ifndef PROBE_STEPS_H
#define PROBE_STEPS_H

#include "probe/path.h"

/* Makes rdma_cm resolve the next hop's MAC. Returns true if the other steps can follow. */
bool neighbour_probe(struct ping_path *path, int64_t deadline);
/* Call this if the peer stayed silent. The kernel may since have given up on a cached MAC. */
void neighbour_check_again(struct ping_path *path);
/* True while a path waits for room in the neighbour table. Any thread may call this. */
bool neighbour_is_waiting(void);

/*
 * Tests whether a full RDMA packet gets through, which takes up to @budget. If it does not, the
 * search for the largest size that does can take as long again.
 */
void mtu_probe(struct ping_path *path, int64_t budget);

/*
 * Waits until @deadline for the peer's first answer, and then sends the rest of settings->count
 * probes. Returns true if ping --serve answered a hello, so that it is safe to connect to the port.
 */
bool rdma_probe(struct ping_path *path, const struct ping_settings *settings, int64_t deadline);
/* Sends only the hello, and returns as rdma_probe() does. */
bool rdma_greet(struct ping_path *path, const struct ping_settings *settings);

/* Transfers data with ping --serve. It waits up to @budget for each answer. */
void data_probe(struct ping_path *path, const struct ping_settings *settings, int64_t budget);

/*
 * Follows the flows of a routed RoCE v2 path from router to router. It counts them if the data step
 * has not, and finds the last router that lost flows reach. It takes about @budget.
 */
void trace_probe(struct ping_path *path, const struct ping_settings *settings, int64_t budget);
/*
 * Follows trace_probe() on a path that has not failed. It sends TCP flows all the way to the peer,
 * which can fail the flows step or put it in doubt. It takes up to twice @budget.
 */
void trace_confirm(struct ping_path *path, const struct ping_settings *settings, int64_t budget);

#endif
