/* SPDX-License-Identifier: BSD-2-Clause */
/* The stacking as a tree: devices, their ports, the netdevs above those, and their addresses. */
#ifndef DIAG_TREE_H
#define DIAG_TREE_H

#include "map/stack.h"

enum tree_kind {
	TREE_DEVICE,
	TREE_PORT,
	TREE_NETDEV,
	TREE_ADDRESS,
};

/* A netdev that is stacked on several ports has a node under each. */
struct tree_node {
	enum tree_kind kind;
	int32_t depth;
	int32_t state; /* enum rdmamap_state, on the path to this node's port; 0 for a device */
	const char *reason; /* may be NULL */
	char name[RDMAMAP_DEVICE_SIZE + 16];
	char detail[128];
	const struct host_link *link;	     /* of a netdev or an address */
	const struct rdmamap_answer *answer; /* the best answer of an address on this port */
	bool has_next_sibling;
};

/* The nodes are in the order of printing: each is followed by those that are stacked on it. */
struct tree {
	ARRAY(struct tree_node) nodes;
	struct tree_node spare; /* is filled in vain when memory has run out */
	bool failed;
};

/* Fills an empty @tree, which points into @stack's host and map. Returns 0 or -ENOMEM. */
int tree_build(struct tree *tree, const struct stack *stack);

/* Writes a graph in which each netdev or address is one node, however many ports are below it. */
void tree_write_dot(struct buffer *out, const struct tree *tree);

#endif
