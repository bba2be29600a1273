/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the daemon's timers and event sources, and starts a rebuild when one is due. */
#include <stdlib.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "mapd/daemon.h"
#include "mapd/server.h"
#include "scan/classes.h"
#include "snapshot/runtime.h"
#include "util/log.h"

/* The tick is much shorter than the lease, yet wakes the daemon less than once a second. */
#define TICK (1250 * MILLISECOND)
/* Every eighth tick also reads what can change with no event, such as an InfiniBand GID. */
#define SLOW_TICKS 8
/* In a storm, events are read only this often. Waking for each would cost as much as rebuilding. */
#define NAP (8 * MILLISECOND)

/*
 * GID tables and sysfs change a little after a netdev's event. A device that sends no events of its
 * own is read again after each of these delays.
 */
static const int64_t settle_delays[] = { 10 * MILLISECOND, 50 * MILLISECOND, 250 * MILLISECOND };

/* Logs a warning once the map is far behind. */
static void lag_check(struct lag *lag, struct status_page *page)
{
	const int64_t length = lag->since ? clock_now() - lag->since : 0;

	if (length < STATUS_FAR_BEHIND)
		return;
	if (!lag->longest) {
		page->times_behind++;
		log_print(LOG_WARNING,
			  "the map is %.1f s behind: %s; the last rebuild took %.0f ms",
			  (double)length / SECOND, lag_cause(lag),
			  (double)page->counters.last_rebuild_ns / MILLISECOND);
	}
	lag->longest = MAX(lag->longest, length);
}

/* Records that the map lacks the changes from @since on, or that it is current if @since is 0. */
static void lag_set(struct lag *lag, struct status_page *page, int64_t since)
{
	lag_check(lag, page);
	lag->since = since;
	page->behind_since = since ? clock_read(CLOCK_REALTIME) - (clock_now() - since) : 0;
	if (since || !lag->longest)
		return;
	log_print(LOG_NOTICE, "the map is current again, and was up to %.1f s behind",
		  (double)lag->longest / SECOND);
	lag->longest = 0;
}

static void arm(struct event *timer, int64_t delay)
{
	const struct timeval after = clock_timeval(delay);

	/* libevent would count from before the rebuild that has just run. */
	event_base_update_cache_time(event_get_base(timer));
	event_add(timer, &after);
}

static void give_up(struct daemon *daemon)
{
	daemon->exit_status = EXIT_FAILURE;
	event_base_loopbreak(daemon->loop);
}

static void settle(struct daemon *daemon, int32_t step)
{
	daemon->settling = step;
	if (step < (int32_t)ARRAY_SIZE(settle_delays))
		arm(daemon->settle_timer, settle_delays[step]);
	else
		scanner_settle(daemon->scanner);
}

/* Returns when the next rebuild is due. Further events never postpone it beyond the pause. */
static int64_t next_rebuild(const struct daemon *daemon)
{
	return MAX(pace_due(&daemon->pace), daemon->retry_at);
}

static void rebuild(struct daemon *daemon)
{
	const bool first = !daemon->map.header;
	const int64_t start = clock_now();

	pace_begin_rebuild(&daemon->pace);

	const int err = update_map(daemon);
	const bool unread = daemon->lag.cause.text[0];

	/* To retry what could not be read, treat it as an ongoing storm of the mildest kind. */
	if (unread)
		pace_note_events(&daemon->pace, EVENT_BIT(EVENT_ADDRESS), clock_now() + TICK);
	pace_end_rebuild(&daemon->pace, clock_now() - start, clock_now());
	daemon->retry_at = unread && err != -EAGAIN ? clock_now() + TICK : 0;
	if (!unread)
		lag_set(&daemon->lag, daemon->publisher.page, daemon->pace.waiting ? start : 0);
	if (daemon->scanner && daemon->scanner->unsettled) {
		settle(daemon, 0);
		daemon->scanner->unsettled = false;
	}
	if (first && err && err != -EAGAIN)
		give_up(daemon);
}

/* Notes new events and runs at most one rebuild, so that the event loop runs between rebuilds. */
static void follow_events(struct daemon *daemon, uint32_t kinds)
{
	const int64_t now = clock_now();

	pace_note_events(&daemon->pace, kinds, now);
	if (kinds && !daemon->lag.since && daemon->map.header)
		lag_set(&daemon->lag, daemon->publisher.page, now);
	if (next_rebuild(daemon) <= now)
		rebuild(daemon);
	lag_check(&daemon->lag, daemon->publisher.page);
	if (daemon->pace.waiting)
		arm(daemon->rebuild_timer, clock_until(next_rebuild(daemon)));
	else
		event_del(daemon->rebuild_timer);
}

void schedule_rebuild(struct daemon *daemon)
{
	if (daemon->scanner) {
		scanner_mark_devices(daemon->scanner, &daemon->host, SCAN_DEVICES_ALL);
		daemon->scanner->stale_qos = true;
	}
	follow_events(daemon, EVENT_BIT(EVENT_PORT));
}

static void on_kernel_event(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;

	(void)fd, (void)what;
	follow_events(daemon, daemon->scanner ? monitor_read(&daemon->monitor) : 0);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;

	on_kernel_event(fd, what, context);
	if (!pace_is_storm(&daemon->pace))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(daemon->sources); i++)
		if (daemon->sources[i])
			event_del(daemon->sources[i]);
	arm(daemon->nap_timer, NAP);
}

static void on_nap_over(evutil_socket_t fd, short what, void *context)
{
	const struct daemon *daemon = context;

	(void)fd, (void)what;
	for (size_t i = 0; i < ARRAY_SIZE(daemon->sources); i++)
		if (daemon->sources[i])
			event_add(daemon->sources[i], NULL);
}

/* Marks the devices that @which selects as stale, and returns the equivalent kind of event. */
static uint32_t poll_devices(struct daemon *daemon, enum scan_devices which)
{
	return scanner_mark_devices(daemon->scanner, &daemon->host, which)
		       ? EVENT_BIT(EVENT_PORT_ADDRESS)
		       : 0;
}

static void on_settle_due(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	const uint32_t kinds = poll_devices(daemon, SCAN_DEVICES_UNSETTLED);

	(void)fd, (void)what;
	settle(daemon, daemon->settling + 1);
	follow_events(daemon, kinds);
}

/*
 * Recreates deleted files. If the directory cannot be recreated, the daemon exits, because a
 * service manager can create it on a restart.
 */
static void keep_directory(struct daemon *daemon)
{
	struct error error;
	int err = 0;

	if (!publisher_is_intact(&daemon->publisher)) {
		log_print(LOG_WARNING, "files in %s were deleted; creating them again",
			  daemon->publisher.path);
		err = publisher_reopen(&daemon->publisher, &error);
	}
	if (!err)
		err = server_keep_socket(daemon->server, &error);
	if (err)
		log_print(LOG_ERR, "%s", error.text);
	if (err && err != -ENOSPC && !scan_out_of_resources(err))
		give_up(daemon);
}

static uint32_t look_around(struct daemon *daemon)
{
	uint32_t kinds = monitor_read(&daemon->monitor);

	kinds |= monitor_check(&daemon->monitor);
	kinds |= poll_devices(daemon, SCAN_DEVICES_POLLED);
	if (scan_poll_class_files(&daemon->host, daemon->ticks))
		kinds |= EVENT_BIT(EVENT_PORT_ADDRESS);
	if (++daemon->ticks % SLOW_TICKS)
		return kinds;
	if (scan_poll_qos(&daemon->host))
		kinds |= EVENT_BIT(EVENT_PORT_ADDRESS);
	return kinds | poll_devices(daemon, SCAN_DEVICES_SILENT);
}

/* Events are read first: after SIGSTOP, the lease must not be renewed for the old map. */
static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	const int64_t now = clock_coarse();

	(void)fd, (void)what;
	keep_directory(daemon);
	if (daemon->exit_status)
		return;

	const uint32_t kinds = daemon->scanner ? look_around(daemon) : 0;
	const bool withdrawn = !daemon->publisher.page->lease_start && !daemon->pace.waiting;

	follow_events(daemon, kinds | (withdrawn ? EVENT_BIT(EVENT_PORT) : 0));
	if (!daemon->pace.waiting && daemon->current_at && daemon->current_at < now) {
		daemon->current_at = now;
		if (daemon->publisher.page->lease_start)
			publisher_renew_lease(&daemon->publisher, now);
	}
	publisher_beat(&daemon->publisher);
	guard_collect(&daemon->publisher.guard);
	sd_notify(0, "WATCHDOG=1");
	/* Count from now, so that clients get their turn however long the polling took. */
	arm(daemon->tick_timer, TICK);
}

static struct event *new_event(struct daemon *daemon, int fd, short what,
			       event_callback_fn callback)
{
	struct event *event = event_new(daemon->loop, fd, what, callback, daemon);

	if (event)
		event_priority_set(event, PRIORITY_KERNEL);
	return event;
}

static int follow_kernel(struct daemon *daemon, struct error *error)
{
	daemon->scanner = scanner_new(&daemon->config);
	if (!daemon->scanner)
		return error_set(error, -ENOMEM, "out of memory");

	const int err =
		monitor_open(&daemon->monitor, daemon->scanner, server_room_for_devices(), error);
	const int descriptors[] = { daemon->monitor.route, daemon->monitor.uevents,
				    daemon->scanner->most_held ? daemon->scanner->events : -1 };

	for (size_t i = 0; !err && i < ARRAY_SIZE(descriptors); i++) {
		if (descriptors[i] < 0)
			continue;
		daemon->sources[i] =
			new_event(daemon, descriptors[i], EV_READ | EV_PERSIST, on_readable);
		if (!daemon->sources[i] || event_add(daemon->sources[i], NULL) < 0)
			return error_set(error, -ENOMEM, "cannot wait for the kernel's events");
	}
	return err;
}

int schedule_start(struct daemon *daemon, struct error *error)
{
	daemon->rebuild_timer = new_event(daemon, -1, 0, on_kernel_event);
	daemon->settle_timer = new_event(daemon, -1, 0, on_settle_due);
	daemon->nap_timer = new_event(daemon, -1, 0, on_nap_over);
	daemon->tick_timer = new_event(daemon, -1, 0, on_tick);
	if (!daemon->rebuild_timer || !daemon->settle_timer || !daemon->nap_timer ||
	    !daemon->tick_timer)
		return error_set(error, -ENOMEM, "out of memory");

	const int err = daemon->replay ? 0 : follow_kernel(daemon, error);

	if (err)
		return err;
	arm(daemon->tick_timer, TICK);
	schedule_rebuild(daemon);
	return 0;
}

void schedule_stop(struct daemon *daemon)
{
	struct event *const events[] = { daemon->sources[0],   daemon->sources[1],
					 daemon->sources[2],   daemon->rebuild_timer,
					 daemon->settle_timer, daemon->nap_timer,
					 daemon->tick_timer };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i])
			event_free(events[i]);
	if (daemon->monitor.scanner)
		monitor_close(&daemon->monitor);
	scanner_free(daemon->scanner);
	snapshot_free(&daemon->map);
	free(daemon->bonds.items);
}
