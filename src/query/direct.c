/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds a map without the daemon, and reads the facts that only the calling process can know. */
#include "query/direct.h"

#include "host/recording.h"
#include "scan/details.h"
#include "scan/scan.h"
#include "snapshot/lookup.h"
#include "snapshot/snapshot.h"
#include "util/clock.h"

int direct_build(struct snapshot *snapshot, const char *replay, uint32_t flags, struct error *error)
{
	struct config config = { 0 };
	struct host host = { 0 };
	int err = config_load(&config, NULL, replay != NULL, error);

	if (!err)
		err = replay ? recording_load(&host, replay, error)
			     : scan_host(&host, &config, error);
	if (!err)
		err = map_build(snapshot, &host, &config, flags | (replay ? MAP_REPLAY : 0), error);
	if (!err) {
		snapshot->header->built_at = clock_read(CLOCK_REALTIME);
		snapshot_seal(snapshot);
	}
	host_free(&host);
	config_free(&config);
	return err;
}

/* The daemon's history of flaps is current, however long ago its map last changed. */
static void date_flaps(struct host *host)
{
	const int64_t now = clock_read(CLOCK_REALTIME) / MILLISECOND;

	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			ARRAY_FOR_EACH(link, port->flaps.links)
				if (link->outages.count)
					port->flaps.read_at = now;
}

int direct_read_host(struct host *host, const struct snapshot *map, struct error *error)
{
	const char *text = snapshot_host_text(map);
	const struct snapshot *crowd = snapshot_crowd(map);
	int err = text && (!crowd || snapshot_host_text(crowd))
			  ? recording_parse(host, text, map->header->host_size, error)
			  : error_set(error, -EBADMSG, "it is cut short");

	if (!err && crowd)
		err = recording_add_addresses(host, snapshot_host_text(crowd),
					      crowd->header->host_size, error);
	if (!err && !(map->header->flags & SNAPSHOT_REPLAY))
		date_flaps(host);
	return err ? error_set(error, err, "the snapshot's description of the host: %s",
			       error->text)
		   : 0;
}

/* An excluded device must not be opened, since opening it can change its card's mode. */
static bool is_left_out(const struct host_device *device, const void *map)
{
	const struct lookup lookup = { .filter = { .device = device->name,
						   .flags = RDMAMAP_ANY_STATE } };

	return !lookup_best(map, &lookup);
}

void direct_read_access(struct host *host, const struct snapshot *map, bool keep_errors)
{
	scan_access(host, keep_errors, is_left_out, map);
}

/*
 * A configuration file that we may not read is no error: its settings have come with the daemon's
 * map.
 */
int direct_read_rails(struct host *host, bool is_here, struct buffer *unused, struct error *error)
{
	struct config config = { 0 };
	const int err = config_load(&config, NULL, !is_here, error);

	host_declare_rails(host, &config);
	if (unused)
		host_list_unused_exclusions(host, &config, unused);
	config_free(&config);
	return err == -EACCES ? 0 : err;
}
