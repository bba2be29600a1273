/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads a netdev's Data Center Bridging (DCB) tables and its global pause. It needs no privilege.
 */
#ifndef KERNEL_DCB_H
#define KERNEL_DCB_H

#include <stdbool.h>

#include "kernel/rtnl.h"

#define DCB_PRIORITIES 8
#define DCB_DSCPS 64

/* A set of priorities has bit N for priority N. */
struct dcb_tables {
	int32_t pfc; /* the set with priority flow control, or -1 */
	/* The sets that the application table has for each DSCP, and for each version of RoCE. */
	uint8_t dscp[DCB_DSCPS];
	uint8_t roce_v1;
	uint8_t roce_v2;
	bool by_firmware; /* the card negotiates with the switch by itself */
};

/* Fails with -EOPNOTSUPP if the netdev has no DCB. On mlx5 it costs dozens of firmware commands. */
int dcb_read(struct rtnl *rtnl, const char *netdev, struct dcb_tables *tables);

/* Reads only by_firmware, which needs no command to the card. */
int dcb_read_mode(struct rtnl *rtnl, const char *netdev, bool *by_firmware);

/*
 * Returns 1 if global pause is on in both directions, 0 if not, or -1. If root asks this about a
 * netdev that does not exist, the kernel looks for a module. So call one of the above first.
 */
int32_t dcb_global_pause(const struct rtnl *rtnl, const char *netdev);

#endif
