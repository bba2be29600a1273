/* SPDX-License-Identifier: BSD-2-Clause */
/* Plans and exports a job's settings in this process's environment, and marks what it sets. */
#include "consumer/launch.h"

#include <stdio.h>
#include <unistd.h>

#include "consumer/table.h"
#include "util/text.h"

#define CARD_SIZE (RDMAMAP_DEVICE_SIZE + 32)

/* The names of the two variables that mark a setting: the value that exec set, and the user's. */
struct marks {
	char set[64];
	char was[64];
};

static struct marks marks_of(const char *name)
{
	struct marks marks;

	snprintf(marks.set, sizeof(marks.set), JOB_MARK_SET "%s", name);
	snprintf(marks.was, sizeof(marks.was), JOB_MARK_WAS "%s", name);
	return marks;
}

/* True if the variable still has the value that an earlier exec gave it. */
static bool is_marked(const char *name)
{
	const struct marks marks = marks_of(name);
	const char *value = getenv(name);
	const char *set = getenv(marks.set);

	return value && set && strcmp(value, set) == 0;
}

static void add_card(struct buffer *cards, const struct host_device *device)
{
	buffer_printf(buffer_next_item(cards, ","), "%s=%s", device->name, device->node_guid);
}

/* The variables in which a later exec would take our value for the user's choice. Some are NULL. */
struct marked_variables {
	const char *names[4];
};

static struct marked_variables marked_of(const struct consumer_variables *names)
{
	return (struct marked_variables){ { names->list, names->traffic_class, names->service_level,
					    names->queue_pairs } };
}

static bool needs_mark(const struct job_plan *plan, const char *name)
{
	ARRAY_FOR_EACH(client, plan->clients) {
		const struct marked_variables marked = marked_of(client->names);

		for (size_t i = 0; i < ARRAY_SIZE(marked.names); i++)
			if (marked.names[i] && strcmp(marked.names[i], name) == 0)
				return true;
	}
	return false;
}

static bool mark(const char *name, const char *value)
{
	const struct marks marks = marks_of(name);
	const char *inherited = getenv(name);

	if (inherited && !is_marked(name) && setenv(marks.was, inherited, 1) < 0)
		return false;
	return setenv(marks.set, value, 1) == 0;
}

/* Restores the user's value, unless the variable has been changed since, and removes the marks. */
static bool undo(const char *name)
{
	const struct marks marks = marks_of(name);
	const char *was = getenv(marks.was);

	if (is_marked(name) && (was ? setenv(name, was, 1) : unsetenv(name)) < 0)
		return false;
	return unsetenv(marks.set) == 0 && unsetenv(marks.was) == 0;
}

int launch_export(const struct job_plan *plan)
{
	struct buffer cards = { 0 };

	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		add_card(&cards, rail->device);

	bool is_done = !cards.failed && setenv(JOB_CARDS, buffer_text(&cards), 1) == 0;

	ARRAY_FOR_EACH(setting, plan->settings) {
		const char *value = buffer_text(&setting->value);

		if (setting_is_option(setting))
			continue;
		is_done = is_done &&
			  (!needs_mark(plan, setting->name) || mark(setting->name, value)) &&
			  setenv(setting->name, value, 1) == 0;
	}
	ARRAY_FOR_EACH(name, plan->withdrawn)
		is_done = is_done && undo(*name);
	buffer_free(&cards);
	return is_done ? 0 : -ENOMEM;
}

/* True if @host has every device in the list @cards, under the same name and GUID. */
static bool has_cards(const struct host *host, const char *cards)
{
	struct buffer ours = { 0 };
	bool has_all = true;

	ARRAY_FOR_EACH(device, host->devices)
		add_card(&ours, device);
	for (char card[CARD_SIZE]; text_list_next(&cards, card, sizeof(card));)
		has_all &= text_list_has(buffer_text(&ours), card);
	buffer_free(&ours);
	return has_all;
}

/* Returns false if memory runs out. */
static bool undo_foreign_settings(const struct host *host)
{
	if (has_cards(host, getenv(JOB_CARDS)))
		return true;
	for (size_t i = 0; consumers[i]; i++) {
		const struct marked_variables marked = marked_of(consumers[i]->variables);

		for (size_t j = 0; j < ARRAY_SIZE(marked.names); j++)
			if (marked.names[j] && !undo(marked.names[j]))
				return false;
	}
	return true;
}

int launch_plan(struct job_plan *plan, const char *names, bool is_here, struct error *refusal)
{
	if (!undo_foreign_settings(plan->survey->host))
		return -ENOMEM;

	const struct job_start start = { environ, plan->command, is_here, refusal,
					 plan->survey->host };
	int err = 0;

	for (size_t i = 0; !err && consumers[i]; i++)
		if (text_list_has(names, consumers[i]->name))
			err = clients_add(&plan->clients, consumers[i], &start);
	return err ? err : job_make_plan(plan);
}

/*
 * Programs that read NAME=value lines know no quoting, or keep some quotes as part of the value.
 * Options are read by a shell's $(...), which only splits words and expands file names.
 */
void launch_require_plain(struct job_plan *plan)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-.,:/=+@%^";

	ARRAY_FOR_EACH(setting, plan->settings) {
		const char *value = buffer_text(&setting->value);

		if (setting_is_option(setting) ? strpbrk(value, TEXT_WHITE_SPACE "*?[") != NULL
					       : value[strspn(value, plain)] != '\0')
			plan_refuse(plan, REASON_UNSAFE_NAME,
				    "The value of %s, \"%.200s\", needs quotes, and --plain prints "
				    "none. Run without --plain, or rename the device or netdev, or "
				    "correct the file that the value comes from.",
				    setting->name, value);
	}
}
