/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the snapshot reader. Each input is tried as it is, and again with a correct magic and
 * checksums.
 */
#include "harness.h"
#include "query/changes.h"
#include "util/hash.h"

static void fix(struct snapshot_header *header, size_t size)
{
	if (size < sizeof(*header) || header->map_size < sizeof(*header) || header->map_size > size)
		return;
	memcpy(header->magic, SNAPSHOT_MAGIC, sizeof(header->magic));
	header->map_check = hash_bytes(header + 1, header->map_size - sizeof(*header));
	header->host_size = (uint32_t)size - header->map_size;
	header->host_check = hash_bytes((char *)header + header->map_size, header->host_size);
	header->header_check = snapshot_header_check(header);
}

static void try(const uint8_t *data, size_t size, bool fixed)
{
	void *image = malloc(size ? size : 1);
	change_list changes = { 0 };
	struct buffer line = { 0 };
	struct snapshot map;
	struct error error;

	if (!image)
		return;
	memcpy(image, data, size);
	if (fixed)
		fix(image, size);
	if (snapshot_adopt(&map, image, size, &error))
		return;
	/* The image is also its own crowd, so that lookups have to merge two damaged images. */
	map.crowd = &(struct crowd){ .part = map, .sharers = 1 };
	ask_around(&map);
	changes_find(sample_map(), &map, &changes);
	ARRAY_FOR_EACH(change, changes)
		change_describe(&line, change);
	buffer_free(&line);
	free(changes.items);
	snapshot_free(&map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try(data, size, false);
	try(data, size, true);
	return 0;
}
