/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * rdma-mapctl watch: prints the present answers, and then each change. It compares the maps that
 * the daemon publishes, so a slow reader of its output cannot stall the daemon.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "ctl/common/hook.h"
#include "ctl/common/question.h"
#include "ctl/output/answers.h"
#include "query/changes.h"
#include "query/fields.h"
#include "util/clock.h"
#include "util/text.h"

/* A few missed maps are shown as one change. Beyond these limits, the whole state is resent. */
#define SLOW_WRITE SECOND
#define MAX_MISSED_MAPS 16

struct watcher {
	struct invocation *invocation;
	struct selector selector;
	struct snapshot shown; /* empty while there is no map */
	bool was_slow;
};

static void write_line(struct buffer *out, const char *text)
{
	const time_t now = time(NULL);
	char shown[2048];
	char stamp[16];
	struct tm parts;

	strftime(stamp, sizeof(stamp), "%T", localtime_r(&now, &parts));
	buffer_printf(out, "%s %s\n", stamp,
		      text_escape(shown, sizeof(shown), text, TEXT_PRINTABLE));
}

/* Starts a line of JSON with the present time, in UTC as RFC 3339 writes it. */
static struct json_writer begin_event(struct buffer *out)
{
	struct json_writer json = { .buffer = out };
	struct timespec now;
	struct tm parts;
	char stamp[64];

	clock_gettime(CLOCK_REALTIME, &now);

	const size_t length =
		strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &parts));

	snprintf(stamp + length, sizeof(stamp) - length, ".%03dZ",
		 (int)(now.tv_nsec / MILLISECOND));
	json_begin_object(&json, NULL);
	json_add_text(&json, "time", stamp);
	return json;
}

static void end_event(struct json_writer *json)
{
	json_end_object(json);
	buffer_add_text(json->buffer, "\n");
}

static void write_notice(const struct invocation *invocation, struct buffer *out, const char *event,
			 const char *message, const answer_list *answers)
{
	char line[600];

	if (invocation->json) {
		struct json_writer json = begin_event(out);

		json_add_text(&json, "event", event);
		if (answers)
			writer_json(&json, "answers", ROWS(&show_columns, *answers));
		else
			json_add_text(&json, "message", message);
		end_event(&json);
	} else if (option_value(invocation, "-o")) {
		buffer_printf(out, "%s\n", event);
	} else {
		snprintf(line, sizeof(line), "%s: %s", event, message);
		write_line(out, line);
	}
}

static void write_change(const struct invocation *invocation, struct buffer *out, const char *event,
			 const struct change *change)
{
	const char *names = invocation->fields.data;
	struct buffer line = { 0 };

	if (invocation->json) {
		struct json_writer json = begin_event(out);

		change_write_json(&json, change);
		end_event(&json);
	} else if (names) {
		buffer_printf(out, "%s ", event);
		writer_fields(out,
			      &(const struct rows){ .description = &show_columns,
						    .items = change_answer(change),
						    .count = 1 },
			      names);
	} else {
		buffer_add_text(&line, event);
		change_describe(&line, change);
		write_line(out, buffer_text(&line));
		buffer_free(&line);
	}
}

static void write_answers(const struct invocation *invocation, struct buffer *out,
			  const char *event, const char *message, const answer_list *answers)
{
	write_notice(invocation, out, event, message, answers);
	for (size_t i = 0; !invocation->json && i < answers->count; i++) {
		const struct snapshot_row row = { .answer = answers->items[i] };

		write_change(invocation, out, "present", &(const struct change){ .new = &row });
	}
}

static int flush(struct buffer *out, int status)
{
	status = print_buffer(out, status);
	return fflush(stdout) == 0 ? status : STATUS_BAD_INPUT;
}

static int write_state(const struct watcher *watcher, struct buffer *out, bool first)
{
	answer_list answers = { 0 };
	struct rdmamap_why why;
	const int err = selector_run(&watcher->selector, &watcher->invocation->source.map, true,
				     &answers, &why);

	if (err) {
		free(answers.items);
		return question_failure(err, &why);
	}
	if (first)
		write_answers(watcher->invocation, out, "state",
			      answers.count ? "what there is now" : why.message, &answers);
	else
		write_answers(watcher->invocation, out, "resync",
			      "changes were missed; this is the whole state again", &answers);
	free(answers.items);
	return STATUS_OK;
}

static int write_changes(const struct watcher *watcher, struct buffer *out)
{
	const struct snapshot *map = &watcher->invocation->source.map;
	change_list changes = { 0 };
	change_list seen = { 0 };
	struct rdmamap_why why;
	int err = changes_find(&watcher->shown, map, &changes);

	if (!err)
		err = changes_select(&changes, &watcher->selector, &watcher->shown, map, &seen,
				     &why);
	ARRAY_FOR_EACH(change, seen)
		write_change(watcher->invocation, out, change_name(change), change);
	free(changes.items);
	free(seen.items);
	return err ? question_failure(err, &why) : STATUS_OK;
}

static bool has_fallen_behind(const struct watcher *watcher)
{
	const struct snapshot_header *shown = watcher->shown.header;
	const struct snapshot_header *loaded = watcher->invocation->source.map.header;
	const uint64_t allowed = 1 + (watcher->was_slow ? 0 : MAX_MISSED_MAPS);

	return !shown || (shown->instance == loaded->instance &&
			  loaded->generation > shown->generation + allowed);
}

/* The loaded map becomes the shown one. */
static int show(struct watcher *watcher, struct buffer *out, int status)
{
	const int64_t start = clock_now();

	snapshot_free(&watcher->shown);
	watcher->shown = watcher->invocation->source.map;
	watcher->invocation->source.map = (struct snapshot){ 0 };
	status = flush(out, status);
	watcher->was_slow = clock_now() - start >= SLOW_WRITE;
	return status;
}

static int show_news(struct watcher *watcher)
{
	struct source *source = &watcher->invocation->source;
	struct buffer out = { 0 };
	struct error error;
	int status = STATUS_OK;

	if (source_reload(source, &error) != STATUS_OK) {
		if (watcher->shown.header)
			write_notice(watcher->invocation, &out, "no-map", error.text, NULL);
	} else if (has_fallen_behind(watcher)) {
		status = write_state(watcher, &out, false);
	} else if (source->map.header->digest != watcher->shown.header->digest) {
		status = write_changes(watcher, &out);
	}
	return show(watcher, &out, status);
}

static int follow(struct watcher *watcher, struct rdmamap_watch *watch)
{
	struct pollfd events[] = { { .fd = rdmamap_watch_fd(watch), .events = POLLIN },
				   { .fd = 1 } };
	struct buffer out = { 0 };
	int status = source_load(&watcher->invocation->source, SOURCE_MAP);

	if (!status)
		status = show(watcher, &out, write_state(watcher, &out, true));
	while (!status && !watcher->invocation->source.replay) {
		if (poll(events, ARRAY_SIZE(events), -1) <= 0)
			continue;
		if (events[1].revents) /* the reader has gone */
			break;
		/* The result is ignored, since the shown map may be newer than the watch's. */
		rdmamap_watch_read(watch);
		status = show_news(watcher);
	}
	return status;
}

static int watch_print(struct invocation *invocation, const struct selector *selector)
{
	struct watcher watcher = { .invocation = invocation, .selector = *selector };
	const int status = follow(&watcher, invocation->source.watch);

	snapshot_free(&watcher.shown);
	return status;
}

/* Before a command runs, its change is printed only if --json or -o asks for that. */
static int print_for_hook(const struct invocation *invocation, const struct change *change,
			  bool first)
{
	struct rdmamap_answer answer =
		change->new ? change->new->answer : (struct rdmamap_answer){ 0 };
	const answer_list answers = { .items = &answer, .count = change->new != NULL };
	struct buffer out = { 0 };

	if (!invocation->json && !option_value(invocation, "-o"))
		return STATUS_OK;
	if (first)
		write_answers(invocation, &out, "state", "", &answers);
	else
		write_change(invocation, &out, change_name(change), change);
	return flush(&out, STATUS_OK);
}

static int run(struct invocation *invocation)
{
	const char *target = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
	struct selector selector;

	if (target && (*target == '/' || *target == '.') && strchr(target, '/'))
		return fail(STATUS_BAD_INPUT,
			    "%s is a path. A command needs a target before it, even with filters: "
			    "watch TARGET -- COMMAND",
			    target);
	if (question_selector(invocation, target, &selector))
		return STATUS_BAD_INPUT;

	const int status = source_watch(&invocation->source);

	if (status)
		return status;
	if (invocation->rest && *invocation->rest)
		return hook_follow(invocation, &selector, print_for_hook);
	return watch_print(invocation, &selector);
}

const struct command command_watch = {
	.name = "watch",
	.arguments = "[TARGET [-- COMMAND...]]",
	.summary = "Print the present state and then each change, or run a command for them.",
	.columns = &show_columns,
	.run = run,
	.max_arguments = 1,
	.takes = TAKES_TARGETS | TAKES_ANSWER_OPTIONS | TAKES_COMMAND,
};
