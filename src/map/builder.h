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

struct builder_link {
	size_t addresses;
	bool may_have_port; /* a GID entry or a trial bind may give one of its addresses a port */
	bool is_crowded;    /* its addresses are in the crowd */
};

struct builder {
	const struct host *host;
	const struct config *config;
	struct stack stack;
	bool *shared; /* for each of the host's addresses: true if another netdev has it too */
	struct builder_link *links;	/* one for each of the host's links */
	ARRAY(struct builder_gid) gids; /* sorted by GID, port, type and index */
	/* The rest belongs to the image that is being built. */
	host_address_list addresses;
	ARRAY(struct snapshot_row) rows;
	ARRAY(struct match) matches; /* one for each row */
	struct snapshot_row spare;   /* stands in for a row once memory has run out */
	bool failed;
};

static inline struct builder_link *builder_link(const struct builder *builder,
						const struct host_link *link)
{
	return &builder->links[link - builder->host->links.items];
}

static inline bool builder_is_shared(const struct builder *builder,
				     const struct host_address *address)
{
	return builder->shared[address - builder->host->addresses.items];
}

/*
 * True if another netdev competes for @address. A link-local address is bound with its scope, so it
 * has no rivals.
 */
static inline bool builder_has_rival(const struct builder *builder,
				     const struct host_address *address)
{
	return builder_is_shared(builder, address) && !ip_is_link_local(&address->address);
}

/* Fills in the fields that an answer takes from its netdev, and from the netdevs below that. */
void row_fill_link(struct rdmamap_answer *answer, const struct builder *builder,
		   const struct match *match);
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

/* Adds the rows of the addresses that are in the crowd, or of all the others. */
void rows_add_addresses(struct builder *builder, bool of_crowd);
/* Adds the rows of netdevs, ports and GIDs that the rows of addresses do not cover. */
void rows_add_addressless(struct builder *builder);

/* Fills in builder->links, and returns true if any link is crowded. */
bool crowd_find(struct builder *builder);
/* Returns a hash of everything that the rows and the recording of the crowd depend on. */
uint64_t crowd_hash_inputs(const struct builder *builder, uint32_t flags);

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
