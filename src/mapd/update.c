/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rebuilds the map once: scans what is stale, publishes the result, and reports the changes to
 * watchers and to the log.
 */
#include <malloc.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "map/map.h"
#include "mapd/daemon.h"
#include "mapd/server.h"
#include "query/changes.h"
#include "query/health.h"
#include "snapshot/snapshot.h"
#include "util/log.h"

#define LARGE_MAP (1 << 20)

static void report_trouble(struct daemon *daemon, const struct error *error)
{
	if (strcmp(daemon->trouble.text, error->text) != 0)
		log_print(LOG_ERR, "%s", error->text);
	daemon->trouble = *error;
}

static int lose_map(struct daemon *daemon, int err, const struct error *error)
{
	daemon->publisher.page->counters.failed_scans++;
	report_trouble(daemon, error);
	publisher_withdraw(&daemon->publisher);
	if (daemon->current_at)
		server_tell_no_map(daemon->server, error->text);
	daemon->current_at = 0;
	return err;
}

/* Counts each change of a bond's active member, even if the bond had none for a while between. */
static void count_failovers(struct daemon *daemon)
{
	bond_list now = { 0 };

	ARRAY_FOR_EACH(link, daemon->host.links) {
		struct bond *bond = link->bond_mode >= 0 ? ARRAY_ADD(now) : NULL;

		if (!bond)
			continue;
		*bond = (struct bond){ link->ifindex, link->bond_active };
		ARRAY_FOR_EACH(known, daemon->bonds) {
			if (known->ifindex != bond->ifindex || !known->active)
				continue;
			bond->active = bond->active ? bond->active : known->active;
			daemon->publisher.page->counters.failovers += bond->active != known->active;
		}
	}
	free(daemon->bonds.items);
	daemon->bonds = now;
}

static void count_scan(struct daemon *daemon)
{
	struct status_page *page = daemon->publisher.page;

	page->counters.scans++;
	page->counters.interrupted_dumps = daemon->scanner->interrupted_dumps;
	page->counters.overruns = daemon->monitor.overruns;
	page->device_reads = daemon->scanner->device_reads;
	page->polling = scanner_is_polling(daemon->scanner);
}

/*
 * After -EAGAIN, a map is still built if there was one before. The parts that could not be read
 * keep their old values.
 */
static int scan_and_build(struct daemon *daemon, struct snapshot *map, struct error *error)
{
	if (daemon->replay)
		return map_rebuild(map, &daemon->map, &daemon->host, &daemon->config,
				   MAP_WITH_HOST | MAP_REPLAY, error);

	const int scanned = scan_update(daemon->scanner, &daemon->host, error);

	count_scan(daemon);
	if (scanned && (scanned != -EAGAIN || !daemon->current_at))
		return scanned;
	flap_watch_update(&daemon->flaps, &daemon->host, daemon->scanner);

	const int err = map_rebuild(map, &daemon->map, &daemon->host, &daemon->config,
				    MAP_WITH_HOST, error);

	if (err)
		return err;
	count_failovers(daemon);
	/*
	 * Read events before publishing, so that a reaction to the new map is not taken for a
	 * storm.
	 */
	const uint32_t kinds = monitor_read(&daemon->monitor);

	pace_note_events(&daemon->pace, kinds, clock_now());
	return scanned;
}

static bool is_same_map(const struct snapshot *a, const struct snapshot *b)
{
	return a->header && a->header->digest == b->header->digest &&
	       a->header->host_check == b->header->host_check &&
	       a->header->crowd_check == b->header->crowd_check &&
	       a->header->flags == b->header->flags;
}

static void stamp(const struct daemon *daemon, struct snapshot *map)
{
	map->header->netns = daemon->publisher.page->netns;
	map->header->instance = daemon->publisher.page->instance;
	map->header->generation = daemon->map.header ? daemon->map.header->generation + 1 : 1;
	map->header->built_at = clock_read(CLOCK_REALTIME);
	snapshot_seal(map);
}

static int publish(struct daemon *daemon, bool changed)
{
	struct error error;

	if (!changed && daemon->publisher.page->lease_start) {
		publisher_renew_lease(&daemon->publisher, daemon->current_at);
		return 0;
	}

	const int err =
		publisher_publish(&daemon->publisher, &daemon->map, daemon->current_at, &error);

	if (err) {
		report_trouble(daemon, &error);
	} else if (daemon->trouble.text[0]) {
		log_print(LOG_NOTICE, "the map is published again");
		daemon->trouble.text[0] = '\0';
	}
	return err;
}

void update_replace_files(struct daemon *daemon)
{
	publisher_distrust_files(&daemon->publisher);
	log_print(LOG_WARNING, "another program tries to change files in %s; writing new ones",
		  daemon->publisher.path);
	if (daemon->publisher.page->lease_start)
		publish(daemon, true);
}

static void tell_changes(struct daemon *daemon, const struct snapshot *old)
{
	change_list changes = { 0 };
	const bool known = changes_find(old, &daemon->map, &changes) == 0;

	server_tell_changes(daemon->server, old, known ? &changes : NULL);
	journal_tell(&daemon->journal, daemon->loop,
		     &(struct journal_news){ .host = &daemon->host,
					     .map = &daemon->map,
					     .events = &daemon->flaps.events,
					     .changes = &changes });
	daemon->flaps.events.count = 0;
	free(changes.items);
}

void update_tell_unused_exclusions(const struct daemon *daemon)
{
	struct buffer unused = { 0 };

	host_list_unused_exclusions(&daemon->host, &daemon->config, &unused);
	if (unused.length)
		log_print(LOG_NOTICE,
			  "the configuration excludes something that matches nothing on "
			  "this host: %s",
			  buffer_text(&unused));
	buffer_free(&unused);
}

static void announce_first_map(struct daemon *daemon)
{
	const struct health health = health_of(&daemon->map, NULL);
	struct error error;

	log_print(LOG_INFO, "serving %s%s%s in %s: %zu RDMA devices, %u answers, %u active",
		  daemon->replay ? "a replay of " : "", daemon->replay ? daemon->replay : "",
		  daemon->replay ? "" : "this host", daemon->publisher.path,
		  daemon->host.devices.count, health.answers, health.active);
	update_tell_unused_exclusions(daemon);
	if (server_accept(daemon->server, &error))
		log_print(LOG_ERR, "%s", error.text);
	sd_notify(0, "READY=1");
}

/* A crowd that @other has too does not count, because it was neither built nor freed. */
static bool is_large(const struct snapshot *map, const struct snapshot *other)
{
	return map->size > LARGE_MAP ||
	       (map->crowd && map->crowd != other->crowd && map->crowd->part.size > LARGE_MAP);
}

static int replace_map(struct daemon *daemon, struct snapshot *map)
{
	struct snapshot old = daemon->map;

	stamp(daemon, map);
	daemon->map = *map;

	const int err = publish(daemon, true);

	if (old.header)
		tell_changes(daemon, &old);
	else if (!err)
		announce_first_map(daemon);

	const bool large = is_large(&old, map) || is_large(map, &old);

	snapshot_free(&old);
	/* Otherwise glibc would keep the memory that a large rebuild needed only briefly. */
	if (large)
		malloc_trim(0);
	return err;
}

int update_map(struct daemon *daemon)
{
	struct status_counters *counters = &daemon->publisher.page->counters;
	const int64_t began_at = clock_coarse();
	const int64_t start = clock_now();
	const bool had_map = daemon_map(daemon) != NULL;
	struct snapshot map = { 0 };
	struct error error;
	const int scanned = scan_and_build(daemon, &map, &error);
	int err;

	daemon->lag.cause = scanned ? error : (struct error){ "" };
	publisher_beat(&daemon->publisher);
	if (!map.header)
		return scanned == -EAGAIN ? scanned : lose_map(daemon, scanned, &error);
	counters->last_rebuild_ns = (uint64_t)(clock_now() - start);
	counters->total_rebuild_ns += counters->last_rebuild_ns;
	if (!scanned)
		daemon->current_at = daemon->pace.waiting ? began_at : clock_coarse();
	if (is_same_map(&daemon->map, &map)) {
		snapshot_free(&map);
		err = publish(daemon, false);
	} else {
		err = replace_map(daemon, &map);
	}
	if (!had_map)
		server_tell_changes(daemon->server, NULL, NULL);
	return scanned ? scanned : err;
}
