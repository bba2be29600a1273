/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/schedule.h"

#include <stdlib.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "mapd/server.h"
#include "mapd/update.h"
#include "util/log.h"

/* Well inside the lease, and less than one wake-up a second. */
#define TICK (1250 * MILLISECOND)

/* One change, such as a failover, is a short burst of events. What lasts longer is a storm. */
#define PROMPT_REBUILDS 3
#define FIRST_DELAY (4 * MILLISECOND)
/* A pause grows to so many times the cost of a rebuild, so only a large map falls far behind. */
#define DELAY_FOR_COST 40
#define LONGEST_DELAY (1500 * MILLISECOND)
/* So long without an event, and the storm is over. */
#define QUIET (50 * MILLISECOND)
/* To wake for each message of a storm would cost as much as the rebuilds. */
#define NAP (8 * MILLISECOND)

/* GID tables and sysfs follow an event a little later. Where they send none, look again. */
static const int64_t settle_delays[] = { 10 * MILLISECOND, 50 * MILLISECOND, 250 * MILLISECOND };

static void arm(struct event *timer, int64_t delay)
{
	const struct timeval after = clock_timeval(delay);

	event_add(timer, &after);
}

static void give_up(struct daemon *daemon)
{
	daemon->exit_status = EXIT_FAILURE;
	event_base_loopbreak(daemon->loop);
}

static void pause_for_storm(struct daemon *daemon, int64_t cost)
{
	const int64_t longest = MIN(MAX(DELAY_FOR_COST * cost, QUIET), LONGEST_DELAY);
	int64_t delay = daemon->streak < PROMPT_REBUILDS ? 0 : FIRST_DELAY;

	for (int32_t i = PROMPT_REBUILDS; i < daemon->streak && delay < longest; i++)
		delay *= 4;
	arm(daemon->rebuild_timer, MIN(delay, longest));
	arm(daemon->quiet_timer, QUIET);
}

static void settle(struct daemon *daemon, int32_t step)
{
	daemon->settling = step;
	if (step < (int32_t)ARRAY_SIZE(settle_delays))
		arm(daemon->settle_timer, settle_delays[step]);
}

void schedule_rebuild(struct daemon *daemon)
{
	const bool first = !daemon->map.header;
	const bool netdevs_changed = daemon->dirty & (SCAN_LINKS | SCAN_ADDRESSES);
	const int64_t start = clock_now();
	const int err = update_map(daemon);

	event_del(daemon->rebuild_timer);
	event_del(daemon->quiet_timer);
	daemon->publisher.page->counters.overruns = daemon->monitor.overruns;
	if (daemon->monitor.hotplugged || (netdevs_changed && daemon->publisher.page->polling))
		settle(daemon, 0);
	daemon->monitor.hotplugged = false;
	if (first && err && err != -EAGAIN) {
		give_up(daemon);
	} else if (!daemon->dirty) {
		daemon->streak = 0;
	} else if (err && err != -EAGAIN && !daemon->current_at) {
		arm(daemon->rebuild_timer, TICK);
	} else {
		daemon->streak += daemon->streak < INT16_MAX;
		pause_for_storm(daemon, clock_now() - start);
	}
}

/* A rebuild that is due already is never put off. */
static void mark_dirty(struct daemon *daemon, uint32_t sources)
{
	daemon->dirty |= sources;
	if (daemon->dirty && !evtimer_pending(daemon->rebuild_timer, NULL))
		schedule_rebuild(daemon);
	else if (sources && evtimer_pending(daemon->quiet_timer, NULL))
		arm(daemon->quiet_timer, QUIET);
}

static void on_quiet(evutil_socket_t fd, short what, void *context)
{
	(void)fd, (void)what;
	schedule_rebuild(context);
}

static void on_kernel_event(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;

	(void)fd, (void)what;
	mark_dirty(daemon, monitor_read(&daemon->monitor));
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;

	on_kernel_event(fd, what, context);
	if (daemon->streak < PROMPT_REBUILDS)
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

static void on_settle_due(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;

	(void)fd, (void)what;
	settle(daemon, daemon->settling + 1);
	mark_dirty(daemon, SCAN_DEVICES);
}

/* If the directory cannot be had again, a service manager can make it; so the daemon ends. */
static void keep_directory(struct daemon *daemon)
{
	struct error error;
	int err = 0;

	if (!publisher_is_intact(&daemon->publisher)) {
		log_print(LOG_WARNING, "files in %s are gone; making them again",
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

/* Events are read first: after SIGSTOP, the lease must not be renewed for the old map. */
static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct daemon *daemon = context;
	const int64_t now = clock_coarse();

	(void)fd, (void)what;
	keep_directory(daemon);
	if (daemon->exit_status)
		return;
	if (!daemon->replay) {
		daemon->dirty |= monitor_read(&daemon->monitor);
		mark_dirty(daemon, monitor_check(&daemon->monitor, daemon->host.devices.count > 0) |
					   (daemon->publisher.page->polling ? SCAN_DEVICES : 0));
	}
	if (!daemon->dirty && !daemon->publisher.page->lease_start)
		schedule_rebuild(daemon);
	if (!daemon->dirty && daemon->current_at && daemon->current_at < now) {
		daemon->current_at = now;
		if (daemon->publisher.page->lease_start)
			publisher_renew_lease(&daemon->publisher, now);
	}
	sd_notify(0, "WATCHDOG=1");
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
	const int err = monitor_open(&daemon->monitor, &daemon->scanner, error);
	const int descriptors[] = { daemon->monitor.route, daemon->monitor.uevents,
				    daemon->scanner.holds_devices ? daemon->scanner.events : -1 };

	for (size_t i = 0; !err && i < ARRAY_SIZE(descriptors); i++) {
		if (descriptors[i] < 0)
			continue;
		daemon->sources[i] =
			new_event(daemon, descriptors[i], EV_READ | EV_PERSIST, on_readable);
		if (!daemon->sources[i] || event_add(daemon->sources[i], NULL) < 0)
			return error_set(error, -ENOMEM, "cannot wait for the kernel's events");
	}
	daemon->dirty = SCAN_ALL;
	return err;
}

int schedule_start(struct daemon *daemon, struct error *error)
{
	daemon->rebuild_timer = new_event(daemon, -1, 0, on_kernel_event);
	daemon->settle_timer = new_event(daemon, -1, 0, on_settle_due);
	daemon->quiet_timer = new_event(daemon, -1, 0, on_quiet);
	daemon->nap_timer = new_event(daemon, -1, 0, on_nap_over);
	daemon->tick_timer = new_event(daemon, -1, EV_PERSIST, on_tick);
	if (!daemon->rebuild_timer || !daemon->settle_timer || !daemon->quiet_timer ||
	    !daemon->nap_timer || !daemon->tick_timer)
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
					 daemon->quiet_timer,  daemon->tick_timer };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i])
			event_free(events[i]);
	if (daemon->monitor.scanner)
		monitor_close(&daemon->monitor);
	scanner_close(&daemon->scanner);
	snapshot_free(&daemon->map);
	free(daemon->bonds.items);
}
