/* SPDX-License-Identifier: BSD-2-Clause */
/* Declares the state and the helpers that the parts of map_build() share. */
#ifndef MAP_BUILDER_H
#define MAP_BUILDER_H

#include "map/stack.h"
#include "snapshot/format.h"

/* A RoCE table entry, and whether an address has been given it. */
struct builder_gid {
	const struct host_gid *gid;
	const struct host_device *device;
	const struct host_port *port;
	bool taken;
};

struct builder {
	const struct host *host;
	const struct config *config;
	struct stack stack;
	bool *shared; /* for each of the host's addresses: true if another netdev has it too */
	ARRAY(struct builder_gid) gids; /* sorted by GID, port, type and index */
	ARRAY(struct snapshot_row) rows;
	ARRAY(struct match) matches; /* one for each row */
	struct snapshot_row spare;   /* stands in for a row once memory has run out */
	bool failed;
};

static inline bool builder_is_shared(const struct builder *builder,
				     const struct host_address *address)
{
	return builder->shared[address - builder->host->addresses.items];
}

/*
 * Adds a row, whose state follows from its netdevs and its port. The pointer is valid until the
 * next row is added.
 */
struct rdmamap_answer *row_add(struct builder *builder, enum snapshot_row_kind kind,
			       const struct match *match);

void row_set_unusable(struct rdmamap_answer *answer, enum reason reason);
/* Adds a row that has no port, with the @reason for that. */
void row_add_unmapped(struct builder *builder, enum snapshot_row_kind kind,
		      const struct match *match, enum reason reason);

/* Sorts the entries of all RoCE tables into builder->gids. Call it before the functions below. */
void roce_index_gids(struct builder *builder);
/* Adds the RoCE answers for an address. If a port below it gave no answer, returns the reason. */
enum reason roce_match(struct builder *builder, const struct match *local);
/* Adds a row for each entry of this namespace that no address took. */
void roce_add_spare_gids(struct builder *builder);
/* Returns the best default GID entry of @link on @port, or NULL. */
const struct host_gid *roce_entry_of_link(const struct builder *builder,
					  const struct host_port *port,
					  const struct host_link *link);

#endif
