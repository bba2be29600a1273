/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the crowd: the addresses of the netdevs that have many addresses and no RDMA port, such as
 * the service addresses of a Kubernetes node. Their rows are kept apart, so that neither a change
 * of a rail nor a lookup of one has to handle them.
 */
#include "map/builder.h"
#include "util/hash.h"

/* A netdev with fewer addresses, such as the veth of a pod, comes and goes too often. */
#define CROWD_LEAST_ADDRESSES 8

static void count_addresses(struct builder *builder)
{
	const struct host_link *link = NULL;

	ARRAY_FOR_EACH(address, builder->host->addresses) {
		link = host_link_of_address(builder->host, address, link);
		if (!link)
			continue;
		builder_link(builder, link)->addresses++;
		if (address->probe == HOST_PROBE_BOUND && !builder_has_rival(builder, address))
			builder_link(builder, link)->may_have_port = true;
	}
}

bool crowd_find(struct builder *builder)
{
	bool any = false;

	count_addresses(builder);
	ARRAY_FOR_EACH(entry, builder->gids) {
		const struct host_link *link = host_find_link_of_gid(builder->host, entry->gid);

		if (link)
			builder_link(builder, link)->may_have_port = true;
	}
	ARRAY_FOR_EACH(link, builder->host->links) {
		struct builder_link *facts = builder_link(builder, link);

		facts->is_crowded = facts->addresses >= CROWD_LEAST_ADDRESSES &&
				    !facts->may_have_port &&
				    !stack_first_path(&builder->stack, link) &&
				    !stack_leaves_namespace(&builder->stack, link);
		any |= facts->is_crowded;
	}
	return any;
}

static uint64_t hash_link(const struct builder *builder, const struct host_link *link)
{
	struct rdmamap_answer answer;

	answer_clear(&answer);
	row_fill_link(&answer, builder, &(const struct match){ .link = link });
	return hash_step(hash_bytes(&answer, sizeof(answer)),
			 config_excludes_netdev(builder->config, link->name));
}

uint64_t crowd_hash_inputs(const struct builder *builder, uint32_t flags)
{
	const struct host *host = builder->host;
	const struct host_link *link = NULL;
	uint64_t hash = flags;

	ARRAY_FOR_EACH(each, host->links)
		if (builder_link(builder, each)->is_crowded)
			hash = hash_step(hash, hash_link(builder, each));
	ARRAY_FOR_EACH(address, host->addresses) {
		link = host_link_of_address(host, address, link);
		if (link && builder_link(builder, link)->is_crowded)
			hash = hash_step(hash ^ builder_is_shared(builder, address),
					 hash_bytes(address, sizeof(*address)));
	}
	return hash;
}
