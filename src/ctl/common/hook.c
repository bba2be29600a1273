/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs a command whenever the best answer for a target changes. No change is queued: after each run
 * the map is read again and compared with what the command was last told. A slow command therefore
 * skips answers, and always ends on the present one.
 */
#include "ctl/common/hook.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/common/question.h"
#include "ctl/common/status.h"
#include "query/fields.h"
#include "snapshot/reason.h"
#include "util/array.h"
#include "util/clock.h"

/* The best answer for the target at one time. */
struct best {
	struct snapshot_row row; /* only its answer is set */
	struct rdmamap_why why;	 /* set unless the answer is active */
	bool exists;
};

/* A list is refused, since its best answer would hide what happens to the other targets. */
static int refuse_list(const struct selector *selector, const struct snapshot *map,
		       struct rdmamap_why *why)
{
	selector_parts parts = { 0 };
	int err = selector_resolve_parts(selector, map, &parts, why);

	if (!err && parts.count > 1)
		err = why_fail(why, -EINVAL, REASON_BAD_INPUT,
			       "a command follows one target, not a list. Start a watch for each");
	free(parts.items);
	return err;
}

/* Finds the answer as lookup does. Returns an exit status, and has complained unless that is 0. */
static int best_find(struct best *best, const struct selector *selector, const struct snapshot *map)
{
	answer_list answers = { 0 };

	*best = (struct best){ 0 };

	int err = refuse_list(selector, map, &best->why);

	if (!err)
		err = selector_run(selector, map, false, &answers, &best->why);
	best->exists = answers.count > 0;
	if (best->exists)
		best->row.answer = answers.items[0];
	free(answers.items);
	return err ? question_failure(err, &best->why) : STATUS_OK;
}

static bool best_differs(const struct best *a, const struct best *b)
{
	if (!a->exists || !b->exists)
		return a->exists != b->exists;
	for (const struct field *field = fields; field->name; field++)
		if (field_differs(field, &a->row.answer, &b->row.answer))
			return true;
	return false;
}

/* @old is NULL at the start. */
static struct change best_change(const struct best *old, const struct best *new)
{
	return (struct change){ .old = old && old->exists ? &old->row : NULL,
				.new = new->exists ? &new->row : NULL };
}

static bool set_variable(const char *prefix, const char *name, const char *value)
{
	char variable[64];

	snprintf(variable, sizeof(variable), "RDMAMAP_%s%s", prefix, name);
	for (char *letter = variable; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	return setenv(variable, value, 1) == 0;
}

/* Without an answer, the variable for the reason says why there is none. */
static bool export_fields(const char *prefix, const struct best *best)
{
	const bool exists = best && best->exists;

	for (const struct field *field = fields; field->name; field++)
		if (!set_variable(prefix, field->name,
				  exists ? FIELD_TEXT_OF(field, &best->row.answer) : ""))
			return false;
	return !best || exists || set_variable(prefix, "reason", best->why.reason);
}

static bool export_differences(const struct change *change)
{
	struct buffer names = { 0 };

	for (const struct field *field = fields; field->name; field++)
		if (change_affects(change, field))
			buffer_add_text(buffer_next_item(&names, ","), field->name);

	const bool done = !names.failed && set_variable("", "fields", buffer_text(&names));

	buffer_free(&names);
	return done;
}

/* Sets every variable, even an empty one, so that none is inherited. Returns 0 or -ENOMEM. */
static int best_export(const char *target, const struct best *old, const struct best *new)
{
	const struct change change = best_change(old, new);
	const bool done = set_variable("", "event", old ? change_name(&change) : "state") &&
			  set_variable("", "target", target) &&
			  set_variable("", "message", new->why.message) &&
			  export_differences(&change) && export_fields("", new) &&
			  export_fields("old_", old);

	return done ? 0 : -ENOMEM;
}

#define CHILD_SIGNALLED 128

/* An ignored signal, as under nohup, is left out, because blocking it would make it arrive. */
static sigset_t awaited_signals(void)
{
	static const int stopping[] = { SIGHUP, SIGINT, SIGTERM };
	struct sigaction action;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(stopping); i++)
		if (sigaction(stopping[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals, stopping[i]);
	return signals;
}

/* This avoids execvp(), which would give a file of an unknown format to a shell. */
static int start(pid_t *pid, char *const argv[], const sigset_t *mask)
{
	posix_spawnattr_t attributes;
	int err = posix_spawnattr_init(&attributes);

	if (err)
		return -err;
	posix_spawnattr_setsigmask(&attributes, mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	err = posix_spawnp(pid, argv[0], NULL, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	return -err;
}

/* Returns the last signal that asked this process to stop, or 0. */
static int await_end(pid_t pid, const sigset_t *signals, int *outcome)
{
	siginfo_t received;
	int stop = 0;

	while (waitpid(pid, outcome, WNOHANG) == 0) {
		if (sigwaitinfo(signals, &received) < 0 || received.si_signo == SIGCHLD)
			continue;
		stop = received.si_signo;
		/* A terminal has sent its interrupt to the command too. */
		if (stop != SIGINT || received.si_code != SI_KERNEL)
			kill(pid, stop);
	}
	return stop;
}

static int status_of(const char *name, int outcome)
{
	if (WIFSIGNALED(outcome))
		return fail(CHILD_SIGNALLED + WTERMSIG(outcome), "%s was ended by signal %d (%s)",
			    name, WTERMSIG(outcome), strsignal(WTERMSIG(outcome)));
	if (WEXITSTATUS(outcome))
		complain("%s failed with status %d", name, WEXITSTATUS(outcome));
	return WEXITSTATUS(outcome);
}

/*
 * Returns the command's status as a shell gives it, or a negative errno if it could not be started.
 * A signal that would end this process is passed on, and takes effect when the command has ended.
 */
static int child_run(char *const argv[])
{
	const sigset_t signals = awaited_signals();
	sigset_t before;
	int outcome = 0;
	pid_t pid = 0;

	/*
	 * If SIGCHLD were still ignored by our parent's choice, the kernel would drop the status.
	 */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &before);

	const int err = start(&pid, argv, &before);
	const int stop = err ? 0 : await_end(pid, &signals, &outcome);

	sigprocmask(SIG_SETMASK, &before, NULL);
	if (stop) {
		raise(stop);
		_exit(CHILD_SIGNALLED + stop); /* a container's first process survives raise() */
	}
	return err ? err : status_of(argv[0], outcome);
}

/* A failover passes through several answers, so a run waits for quiet, up to MAX_DELAY. */
#define QUIET_TIME (100 * MILLISECOND)
#define MAX_DELAY SECOND
#define RETRY_TIME SECOND
#define NEVER INT64_MAX

struct hook {
	struct invocation *invocation;
	const struct selector *selector;
	hook_printer *print;
	struct best present;
	struct best printed;
	struct best told; /* what the command last got */
	int64_t due;	  /* the time of the next run */
	int64_t latest;	  /* more changes can put the run off only until then */
	int start_error;  /* why the last run could not start, or 0 */
	bool has_map;
};

static int print_change(const struct hook *hook, const struct best *old)
{
	const struct change change = best_change(old, &hook->present);

	return hook->print(hook->invocation, &change, !old);
}

static int run_command(const struct hook *hook, const struct best *old)
{
	const int err = best_export(hook->selector->target, old, &hook->present);

	return err ? err : child_run(hook->invocation->rest);
}

/* If the command cannot start, as while its file is replaced, the same change is tried again. */
static int run_again(struct hook *hook)
{
	if (best_differs(&hook->printed, &hook->present) && print_change(hook, &hook->printed))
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

/* Without a map the answer counts as unchanged, so that a restart of the daemon runs nothing. */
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
 * Returns when the map may have changed, or when a run is due. What rdmamap_watch_read() returns is
 * ignored: it reports no change for a map that has come back, though look() may have seen another.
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

int hook_follow(struct invocation *invocation, const struct selector *selector, hook_printer *print)
{
	struct hook hook = { .invocation = invocation,
			     .print = print,
			     .selector = selector,
			     .due = NEVER,
			     .latest = NEVER,
			     .has_map = true };
	int status = source_load(&invocation->source, SOURCE_MAP);

	if (!status)
		status = best_find(&hook.present, selector, &invocation->source.map);
	if (!status)
		status = print_change(&hook, NULL);
	if (status)
		return status;
	hook.told = hook.printed = hook.present;

	const int result = run_command(&hook, NULL);

	if (result < 0)
		return command_cannot_run(invocation->rest[0], result);
	return invocation->source.replay ? result : follow(&hook);
}
