/* SPDX-License-Identifier: BSD-2-Clause */
/* The lists of devices in NCCL_IB_HCA, NVSHMEM_HCA_LIST and UCX_NET_DEVICES. */
#ifndef CTL_COMMANDS_DOCTOR_DEVICE_LIST_H
#define CTL_COMMANDS_DOCTOR_DEVICE_LIST_H

#include "ctl/commands/doctor/context.h"

enum list_dialect {
	LIST_EXACT,
	LIST_PREFIXES, /* NCCL: unless the list begins with "=" */
	LIST_UCX,      /* a name without a port is a netdev, for TCP */
};

struct device_list {
	const char *variable;
	enum list_dialect dialect;
	const char *items; /* behind the leading signs; empty for "every device" */
	bool negated;
};

/* From the environment. */
struct device_list device_list_read(const char *variable, enum list_dialect dialect);
bool device_list_selects(const struct device_list *list, const struct doctor_port *port);
/* Appends a sentence to @faults for each way in which the list contradicts the map. */
void device_list_check(const struct device_list *list, const struct doctor *doctor,
		       struct buffer *faults);

#endif
