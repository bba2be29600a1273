/* SPDX-License-Identifier: BSD-2-Clause */
/* What the parts of map_build() share. */
#ifndef MAP_BUILDER_H
#define MAP_BUILDER_H

#include "map/match.h"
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
	bool *shared; /* for each of the host's addresses: another netdev has it too */
	ARRAY(struct builder_gid) gids; /* by GID, then port, type and index */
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

/* row.c: adds a row, in the state that its netdevs and its port are in. Valid until the next. */
struct rdmamap_answer *row_add(struct builder *builder, enum snapshot_row_kind kind,
			       const struct match *match);

void row_set_unusable(struct rdmamap_answer *answer, enum reason reason);
/* A row with no port. */
void row_add_unmapped(struct builder *builder, enum snapshot_row_kind kind,
		      const struct match *match, enum reason reason);

/* binding.c. Makes an iWARP answer unusable unless rdma_cm binds there. */
void binding_judge_iwarp(const struct builder *builder, struct rdmamap_answer *answer,
			 const struct match *match);
/* Brings the rows of an address, from @first_row on, into line with what rdma_cm did with it. */
void binding_complete(struct builder *builder, const struct match *local, size_t first_row);

/* roce.c */
void roce_index_gids(struct builder *builder);
/* Adds the answers for an address. Returns why a port below it gave none, if one did. */
enum reason roce_match(struct builder *builder, const struct match *local);
/* Adds a row for each entry of this namespace that no address took. */
void roce_add_spare_gids(struct builder *builder);
/* The best entry that names @link, or NULL. */
const struct host_gid *roce_entry_of_link(const struct builder *builder,
					  const struct host_port *port,
					  const struct host_link *link);

#endif
