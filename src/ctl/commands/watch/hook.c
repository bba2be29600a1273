/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * No change is queued. After each run the map is read again and compared with what the command was
 * last told, so a slow command skips answers and always ends on the present one.
 */
#include "ctl/commands/watch/hook.h"

#include <poll.h>
#include <sys/param.h>

#include "ctl/commands/watch/child.h"
#include "ctl/commands/watch/print.h"
#include "util/clock.h"

/* A failover passes through several answers. One must last this long, unless none does. */
#define QUIET_TIME (100 * MILLISECOND)
#define MAX_DELAY SECOND
#define RETRY_TIME SECOND
#define NEVER INT64_MAX

struct hook {
	struct invocation *invocation;
	const struct selector *selector;
	struct best present;
	struct best printed;
	struct best told;
	int64_t due;	 /* of the next run */
	int64_t latest;	 /* to which more changes can put that off */
	int start_error; /* of the last run */
	bool has_map;
};

static int run_command(const struct hook *hook, const struct best *old)
{
	const int err = best_export(hook->selector->target, old, &hook->present);

	return err ? err : child_run(hook->invocation->rest);
}

/* A command that could not be started, as while it is being replaced, has missed nothing. */
static int run_again(struct hook *hook)
{
	if (best_differs(&hook->printed, &hook->present) &&
	    watch_print_best(hook->invocation, &hook->printed, &hook->present))
		return STATUS_BAD_INPUT;
	hook->printed = hook->present;

	const int result = run_command(hook, &hook->told);

	if (result < 0 && result != hook->start_error)
		command_cannot_run(hook->invocation->rest[0], result);
	hook->start_error = MIN(result, 0);
	if (result >= 0)
		hook->told = hook->present;
	hook->due = hook->latest = result < 0 ? clock_now() + RETRY_TIME : NEVER;
	return STATUS_OK;
}

static void schedule(struct hook *hook, bool has_changed)
{
	const int64_t now = clock_now();

	if (!hook->has_map || !best_differs(&hook->told, &hook->present)) {
		hook->due = hook->latest = NEVER;
	} else if (has_changed || hook->due == NEVER) {
		hook->latest = MIN(hook->latest, now + MAX_DELAY);
		hook->due = MIN(hook->latest, now + QUIET_TIME);
	}
}

/* With no map the answer is unknown, and has not changed: a daemon's restart runs nothing. */
static int look(struct hook *hook)
{
	struct source *source = &hook->invocation->source;
	const struct best before = hook->present;
	const bool had_map = hook->has_map;
	struct error error;

	hook->has_map = source_reload(source, &error) == STATUS_OK;
	if (had_map && !hook->has_map)
		complain("%s. The command waits until there is a map again.", error.text);
	if (!had_map && hook->has_map)
		complain("there is a map again");

	const int status =
		hook->has_map ? best_find(&hook->present, hook->selector, &source->map) : STATUS_OK;

	schedule(hook, best_differs(&before, &hook->present));
	return status;
}

/*
 * Returns when the map may have changed, or a run is due. The watch's own verdict is of no use: it
 * calls a map unchanged that has come back, though look() may have seen another in between.
 */
static void await_news(const struct hook *hook)
{
	struct rdmamap_watch *watch = hook->invocation->source.watch;
	struct pollfd readable = { .fd = rdmamap_watch_fd(watch), .events = POLLIN };
	const struct timespec timeout = clock_timespec(clock_until(hook->due));

	if (ppoll(&readable, 1, hook->due == NEVER ? NULL : &timeout, NULL) > 0)
		rdmamap_watch_read(watch);
}

static int follow(struct hook *hook)
{
	int status;

	while ((status = look(hook)) == STATUS_OK) {
		if (clock_until(hook->due))
			await_news(hook);
		else if (run_again(hook))
			return STATUS_BAD_INPUT;
	}
	return status;
}

int hook_follow(struct invocation *invocation, const struct selector *selector)
{
	struct hook hook = { .invocation = invocation,
			     .selector = selector,
			     .due = NEVER,
			     .latest = NEVER,
			     .has_map = true };
	int status = source_load(&invocation->source, SOURCE_MAP);

	if (!status)
		status = best_find(&hook.present, selector, &invocation->source.map);
	if (!status)
		status = watch_print_best(invocation, NULL, &hook.present);
	if (status)
		return status;
	hook.told = hook.printed = hook.present;

	const int result = run_command(&hook, NULL);

	if (result < 0)
		return command_cannot_run(invocation->rest[0], result);
	return invocation->source.replay ? result : follow(&hook);
}
