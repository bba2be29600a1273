/* SPDX-License-Identifier: BSD-2-Clause */
/* One subnet or InfiniBand fabric, host by host. */
#ifndef CTL_COMMANDS_COMPARE_SUBNET_H
#define CTL_COMMANDS_COMPARE_SUBNET_H

#include "ctl/commands/compare/cluster.h"

/* What one host has in it: the best attachment of each active port, then all the others. */
struct presence {
	struct node *node;
	const struct attachment *items;
	size_t count; /* of the active ports */
};

struct subnet {
	char name[INET6_ADDRSTRLEN + 24];
	const struct attachment *any;
	ARRAY(struct presence) hosts; /* in the order of the nodes */
	size_t usual;		      /* how many ports most hosts have that have any */
};

/* fields.c: reports each property in which the hosts' active ports differ. */
void subnet_check_fields(struct findings *findings, const struct subnet *subnet);

#endif
