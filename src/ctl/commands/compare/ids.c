/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/ids.h"

#include <stddef.h>

/* clang-format off */
const char *const compare_ids[] = {
	"duplicate-address", "missing-rail", "rare-subnet", "missing-port", "rail-down",
	"missing-route",
	"mtu-differs", "rdma-mtu-differs", "gid-type-differs", "gid-index-differs",
	"pkey-differs", "pkey-table-differs", "device-name-differs",
	"prefix-differs", "vlan-differs", "rate-differs", "firmware-differs",
	"traffic-class-differs", "not-compared", "routing-assumed",
	"port-down", "port-unreachable", "port-reaches-none", "port-unreliable",
	"host-unreachable", "host-reaches-none", "rail-fails", "cross-rail-fails", "fabric-split",
	"no-address", "no-route", "pair-fails", "paths-fail", "all-paths-fail",
	"no-server", "server-failed",
	"no-result", "cannot-probe", "not-tested", "unfinished", "step-unknown", "left-out",
	NULL,
};
/* clang-format on */
