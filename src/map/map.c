/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds the map: has the rows made, ranks them, and writes the images of the snapshot. */
#include "map/map.h"

#include <stdlib.h>

#include "host/recording.h"
#include "map/builder.h"
#include "map/rank.h"
#include "snapshot/snapshot.h"

/*
 * Writes the host's recording, without the addresses of the crowd. It includes the [rails] section,
 * for readers that cannot see the configuration.
 */
static void write_host(const struct builder *builder, struct buffer *recording)
{
	struct host *declared = malloc(sizeof(*declared));

	if (!declared) {
		recording->failed = true;
		return;
	}
	*declared = *builder->host;
	declared->addresses = builder->addresses;
	host_declare_rails(declared, builder->config);
	recording_write(declared, recording, false);
	free(declared);
}

/* Makes an image of the builder's rows and of @recording, which it frees. */
static int write_image(struct snapshot *image, struct builder *builder, struct buffer *recording)
{
	const uint32_t count = (uint32_t)builder->rows.count;
	struct rank_key *keys = builder->failed ? NULL : calloc(count + 1, sizeof(*keys));

	for (uint32_t i = 0; keys && i < count; i++) {
		struct snapshot_row *row = &builder->rows.items[i];

		keys[i] = rank_key_of(&row->answer, &builder->matches.items[i],
				      builder->config->prefer_roce_v1, i);
		row->tier = keys[i].by[RANK_ADDRESS] << 1 | keys[i].by[RANK_ALIAS];
	}

	uint32_t *order = keys ? rank_sort(keys, count) : NULL;

	for (uint32_t i = 0; keys && i < count; i++)
		keys[i].by[RANK_ALIAS] = 0;

	uint32_t *address_order = keys ? rank_sort(keys, count) : NULL;
	const struct snapshot_contents contents = { builder->rows.items, count, order,
						    address_order, recording };

	free(keys);

	const int err = order && address_order && !recording->failed
				? snapshot_write(image, &contents)
				: -ENOMEM;

	buffer_free(recording);
	free(address_order);
	free(order);
	return err;
}

static int build_main(struct snapshot *snapshot, struct builder *builder, uint32_t flags)
{
	struct buffer recording = { 0 };

	rows_add_addresses(builder, false);
	rows_add_addressless(builder);
	if (flags & MAP_WITH_HOST)
		write_host(builder, &recording);
	return write_image(snapshot, builder, &recording);
}

static int build_crowd(struct snapshot *image, struct builder *builder, uint32_t flags)
{
	struct buffer recording = { 0 };

	builder->addresses.count = builder->rows.count = builder->matches.count = 0;
	rows_add_addresses(builder, true);
	if (flags & MAP_WITH_HOST)
		recording_write_addresses(&builder->addresses, &recording);
	return write_image(image, builder, &recording);
}

/* Gives @snapshot the crowd @known if that was built from the same inputs, or else a new one. */
static int add_crowd(struct snapshot *snapshot, struct crowd *known, struct builder *builder,
		     uint32_t flags)
{
	const uint64_t inputs = crowd_hash_inputs(builder, flags);

	if (known && known->inputs == inputs) {
		known->sharers++;
		snapshot_add_crowd(snapshot, known);
		return 0;
	}

	struct crowd *crowd = calloc(1, sizeof(*crowd));
	const int err = crowd ? build_crowd(&crowd->part, builder, flags) : -ENOMEM;

	if (err) {
		free(crowd);
		snapshot_free(snapshot);
		return err;
	}
	crowd->inputs = inputs;
	snapshot_add_crowd(snapshot, crowd);
	return 0;
}

static int build(struct snapshot *snapshot, struct crowd *known, struct builder *builder,
		 uint32_t flags)
{
	builder->shared = host_find_shared_addresses(builder->host);
	builder->links = calloc(builder->host->links.count + 1, sizeof(*builder->links));
	if (!builder->shared || !builder->links ||
	    stack_build(&builder->stack, builder->host, builder->config))
		return -ENOMEM;
	roce_index_gids(builder);

	const bool wants_crowd = crowd_find(builder) && !(flags & MAP_WITHOUT_CROWD);
	const int err = build_main(snapshot, builder, flags);

	return !err && wants_crowd ? add_crowd(snapshot, known, builder, flags) : err;
}

int map_rebuild(struct snapshot *snapshot, const struct snapshot *previous, const struct host *host,
		const struct config *config, uint32_t flags, struct error *error)
{
	struct builder builder = { .host = host, .config = config };
	const int err = build(snapshot, previous->crowd, &builder, flags);

	stack_free(&builder.stack);
	free(builder.shared);
	free(builder.links);
	free(builder.gids.items);
	free(builder.addresses.items);
	free(builder.rows.items);
	free(builder.matches.items);
	if (err)
		return error_wrap(error, err, "cannot build the map");
	snapshot->header->flags = (flags & MAP_REPLAY ? SNAPSHOT_REPLAY : 0) |
				  (host->synthetic ? SNAPSHOT_SYNTHETIC : 0) |
				  (config->prefer_roce_v1 ? SNAPSHOT_PREFER_ROCE_V1 : 0);
	snapshot_seal(snapshot);
	return 0;
}

int map_build(struct snapshot *snapshot, const struct host *host, const struct config *config,
	      uint32_t flags, struct error *error)
{
	return map_rebuild(snapshot, &(const struct snapshot){ 0 }, host, config, flags, error);
}
