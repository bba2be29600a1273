/* SPDX-License-Identifier: BSD-2-Clause */
/* From a path's evidence to each step's result and the likely cause. No I/O. */
#ifndef CTL_COMMANDS_PING_REPORT_DIAGNOSIS_H
#define CTL_COMMANDS_PING_REPORT_DIAGNOSIS_H

#include "ctl/commands/ping/common/path.h"
#include "util/buffer.h"

enum step {
	STEP_ROUTE,
	STEP_NEIGHBOUR,
	STEP_MTU,
	STEP_RDMA,
	STEP_DATA,
	STEP_COUNT
};

enum outcome {
	OUTCOME_SKIPPED,
	OUTCOME_OK,
	OUTCOME_UNKNOWN,
	OUTCOME_FAILED,
};

enum cause {
	CAUSE_NONE,
	CAUSE_OF_ROUTE, /* the path's why names it */
	CAUSE_CANNOT_PROBE,
	CAUSE_NO_NEIGHBOUR,
	CAUSE_WRONG_VLAN,
	CAUSE_NO_GATEWAY,
	CAUSE_TABLE_FULL,
	CAUSE_BLACK_HOLE,
	CAUSE_ROUTER_MTU,
	CAUSE_ROUTE_MTU,
	CAUSE_PEER_MTU,
	CAUSE_NO_PATH_RECORD,
	CAUSE_BLOCKED_HERE,
	CAUSE_GSI_FAILED,
	CAUSE_NO_RDMA_ON_PEER,
	CAUSE_PROHIBITED,
	CAUSE_UNREACHABLE,
	CAUSE_RDMA_BLOCKED,
	CAUSE_PEER_SILENT,
	CAUSE_LOSSY,
	CAUSE_NO_SERVER,
	CAUSE_SERVER_FAILED,
	CAUSE_DATA_LOST,
	CAUSE_DATA_CORRUPT,
	CAUSE_COUNT
};

struct diagnosis {
	enum outcome steps[STEP_COUNT];
	enum step failed; /* the first that did, or STEP_COUNT */
	enum cause cause;
};

struct diagnosis diagnose(const struct ping_path *path, const struct ping_settings *settings);

/* "" for STEP_COUNT. */
const char *step_name(enum step step);
const char *outcome_name(enum outcome outcome);

#endif
