/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The public functions that wait for the map to change.
 *
 * A watch is an epoll descriptor over inotify and a timer. The daemon touches its status page after
 * each new map, and the page is closed when the daemon dies, so the daemon need not know its
 * watchers. The timer detects a daemon that hangs, and paces the scans while there is no daemon.
 */
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>

#include "lib/handle.h"
#include "util/cancel.h"
#include "util/fd.h"

#define POLL_INTERVAL (250 * MILLISECOND)
#define DIRECTORY_EVENTS (IN_ATTRIB | IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE_SELF)

struct rdmamap_watch {
	struct rdmamap *map;
	uint64_t digest;
	int epoll;
	int timer;
	int inotify;   /* -1 if the user's inotify limit is reached; the timer then polls */
	int directory; /* the inotify watch, or -1 */
	bool had_map;
};

static int open_descriptors(struct rdmamap_watch *watch)
{
	watch->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (watch->epoll < 0)
		return negative_errno();
	watch->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	const int err = fd_poll_for(watch->epoll, watch->timer, 0);

	if (err)
		return err;
	watch->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	return watch->inotify < 0 ? 0 : fd_poll_for(watch->epoll, watch->inotify, 0);
}

int rdmamap_watch_open(struct rdmamap *map, struct rdmamap_watch **watch)
{
	CANCEL_DEFER();
	if (!map || !watch)
		return -EINVAL;

	struct rdmamap_watch *fresh = malloc(sizeof(*fresh));

	*watch = NULL;
	if (!fresh)
		return -ENOMEM;
	*fresh = (struct rdmamap_watch){ map, 0, -1, -1, -1, -1, false };

	const int err = open_descriptors(fresh);

	if (err) {
		rdmamap_watch_close(fresh);
		return err;
	}
	rdmamap_watch_read(fresh);
	*watch = fresh;
	return 0;
}

int rdmamap_watch_fd(const struct rdmamap_watch *watch)
{
	return watch ? watch->epoll : -EINVAL;
}

static void follow_directory(struct rdmamap_watch *watch, const char *directory)
{
	if (watch->inotify < 0)
		return;

	const int added =
		directory ? inotify_add_watch(watch->inotify, directory, DIRECTORY_EVENTS) : -1;

	if (watch->directory >= 0 && watch->directory != added)
		inotify_rm_watch(watch->inotify, watch->directory);
	watch->directory = added;
}

/* Setting the timer also clears it. */
static void wake_after(const struct rdmamap_watch *watch, int64_t delay)
{
	const struct itimerspec when = { .it_value = clock_timespec(delay) };

	timerfd_settime(watch->timer, 0, &when, NULL);
}

/*
 * Returns the time until the next check. The handle must be locked. A map that arrived before the
 * directory was watched made no event, so in that case the next check is at once.
 */
static int64_t follow_source(struct rdmamap_watch *watch)
{
	const struct handle_state *state = watch->map->state;

	follow_directory(watch, state->page ? state->directory : NULL);
	if (!state->page || watch->directory < 0)
		return POLL_INTERVAL;
	return handle_is_current(state) ? state->page->lease_length : 1;
}

int rdmamap_watch_read(struct rdmamap_watch *watch)
{
	CANCEL_DEFER();
	char events[512];
	struct error error;

	if (!watch)
		return -EINVAL;
	while (watch->inotify >= 0 && read(watch->inotify, events, sizeof(events)) > 0)
		continue;

	const int err = handle_lock_for(watch->map, false, &error);

	if (err) {
		watch->had_map = false;
		wake_after(watch, POLL_INTERVAL);
		return err;
	}

	const uint64_t digest = watch->map->state->snapshot.header->digest;
	const bool changed = !watch->had_map || digest != watch->digest;

	wake_after(watch, follow_source(watch));
	handle_unlock(watch->map);
	watch->digest = digest;
	watch->had_map = true;
	return changed;
}

void rdmamap_watch_close(struct rdmamap_watch *watch)
{
	CANCEL_DEFER();
	if (!watch)
		return;
	fd_close(watch->epoll);
	fd_close(watch->timer);
	fd_close(watch->inotify);
	free(watch);
}
