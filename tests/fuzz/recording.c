/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the reader of recordings. Any recording that it accepts must build a valid map, and must
 * build the same map after being written and read again.
 */
#include "host/recording.h"

#include "harness.h"
#include "map/map.h"

static bool is_valid(const struct snapshot *image)
{
	return snapshot_adopt(&(struct snapshot){ 0 }, image->header, image->size,
			      &(struct error){ "" }) == 0;
}

static void check_host(const struct host *host)
{
	const struct config config = { 0 };
	struct snapshot map = { 0 };
	struct snapshot again = { 0 };
	struct host copy = { 0 };
	struct error error;

	if (map_build(&map, host, &config, MAP_WITH_HOST | MAP_REPLAY, &error) || !is_valid(&map) ||
	    (map.crowd && !is_valid(snapshot_crowd(&map))) ||
	    direct_read_host(&copy, &map, &error) ||
	    map_build(&again, &copy, &config, MAP_WITH_HOST, &error))
		abort();
	assert(map.header->digest == again.header->digest && !map.crowd == !again.crowd &&
	       map.header->host_check == again.header->host_check);
	ask_around(&map);
	snapshot_free(&again);
	snapshot_free(&map);
	host_free(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct host host = { 0 };
	struct error error = { "" };

	if (recording_parse(&host, (const char *)data, size, &error))
		assert(error.text[0] && !host.links.count);
	else
		check_host(&host);
	host_free(&host);
	return 0;
}
