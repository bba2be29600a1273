/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Puts any program that uses libibverbs on the rails. It fills in the placeholders of the command,
 * such as {device}, and preloads a library that hides the other devices.
 */
#include "consumer/verbs.h"

#include <stdio.h>

#include "consumer/gpus.h"
#include "kernel/providers.h"
#include "query/fields.h"
#include "util/loader.h"
#include "util/text.h"

#define LIBRARY "librdmamap-devices.so"
#define PRELOAD "LD_PRELOAD"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

static const struct consumer_variables variables = {
	.list = VERBS_DEVICES,
	.dialect = LIST_EXACT,
};

/* The rank's own rail. */

/* Returns the process's number among the ranks of its node, or -1. Inner launchers come first. */
static int32_t find_local_rank(const struct environment *environment)
{
	static const char *const names[] = { "LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
					     "MPI_LOCALRANKID", "SLURM_LOCALID" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (environment_number(environment, names[i]) >= 0)
			return environment_number(environment, names[i]);
	return -1;
}

/* Returns the position of this process's rail among the job's. */
static size_t choose_own_rail(struct job_plan *plan, const struct job_gpus *gpus)
{
	const struct host *host = plan->survey->host;
	const port_list *rails = &plan->rails.chosen;
	const int32_t given = find_local_rank(plan->environment);
	const size_t rank = given < 0 ? 0 : (size_t)given;
	const char *unclear = gpus->unclear_by;

	if (rails->count == 1 ||
	    (given < 0 && !unclear && !environment_get(plan->environment, GPUS_VISIBLE)))
		return 0;
	if (unclear)
		plan_note(plan,
			  "The ranks get the rails in turn, because %s does not show where their "
			  "GPUs are. To get the nearest rail, give --near with the GPU's PCI "
			  "address.",
			  unclear);
	if (unclear || !gpus->own.count)
		return rank % rails->count;
	return near_pick(host, gpus->own.items[rank % gpus->own.count], rank, rails);
}

static void put_first(port_list *rails, size_t position)
{
	const struct rail_port own = rails->items[position];

	memmove(rails->items + 1, rails->items, position * sizeof(own));
	rails->items[0] = own;
}

/* Placeholders. */

struct filler {
	struct job_plan *plan;
	struct rdmamap_answer answer;
	struct buffer used; /* the names of the fields that the command has, as a list */
};

/* If @text starts with a name in braces, stores the name and returns the length with the braces. */
static size_t read_braces(char name[FIELD_TEXT_SIZE], const char *text)
{
	const size_t length = *text == '{' ? strspn(text + 1, NAME_LETTERS) : 0;

	if (!length || text[length + 1] != '}')
		return 0;
	snprintf(name, FIELD_TEXT_SIZE, "%.*s", (int)length, text + 1);
	return length + 2;
}

/* A longer argument may be a script for a shell, in which a name must not become code. */
static void add_value(struct filler *filler, struct buffer *word, const struct field *field,
		      bool is_whole)
{
	struct job_plan *plan = filler->plan;
	const char *rail = plan->rails.chosen.items->name;
	const char *value = FIELD_TEXT_OF(field, &filler->answer);

	if (!*value)
		plan_refuse(plan, REASON_UNSUPPORTED,
			    "{%s} has no value on %s. Write a value in its place, or remove that "
			    "option from the command.",
			    field->name, rail);
	else if (!is_whole && strcmp(value, TEXT_WORD(value)) != 0)
		plan_refuse(plan, REASON_UNSAFE_NAME,
			    "{%s} is \"%s\", which a shell would misread. Make the placeholder an "
			    "argument of its own, or rename the device or netdev.",
			    field->name, value);
	buffer_add_text(word, value);
	buffer_add_text(buffer_next_item(&filler->used, ","), field->name);
}

/* ${port} belongs to a shell and stays as it is. {{port}} stands for the text {port}. */
static void fill_word(struct filler *filler, struct buffer *word, const char *given)
{
	char name[FIELD_TEXT_SIZE];

	buffer_clear(word);
	for (const char *at = given; *at;) {
		const bool is_shells = at > given && at[-1] == '$';
		const size_t inner = *at == '{' ? read_braces(name, at + 1) : 0;

		if (inner && at[inner + 1] == '}' && field_find(name)) {
			buffer_add(word, at + 1, inner);
			at += inner + 2;
			continue;
		}

		const size_t length = is_shells ? 0 : read_braces(name, at);
		const struct field *field = length ? field_find(name) : NULL;

		if (field) {
			add_value(filler, word, field, length == strlen(given));
			at += length;
			continue;
		}
		if (length)
			plan_note(filler->plan,
				  "{%s} is left as it is, because no field has that name. "
				  "rdma-mapctl(8) lists the fields.",
				  name);
		buffer_add(word, at++, 1);
	}
}

/* Names the values that differ from what a program assumes, unless the command passes them on. */
static void note_untold(const struct filler *filler)
{
	const struct rail_port *rail = filler->plan->rails.chosen.items;
	const struct rdmamap_answer *answer = &filler->answer;
	const struct {
		const char *name;
		bool matters;
	} values[] = {
		{ "port", answer->port != 1 },
		{ "gid_index", answer->gid_index > 0 },
		{ "pkey_index", answer->pkey_index > 0 },
		{ "path_mtu", rail_has_lowered_mtu(rail) },
		{ "traffic_class", answer->traffic_class > 0 },
		{ "service_level", answer->service_level > 0 },
	};
	struct buffer list = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		if (values[i].matters && !text_list_has(buffer_text(&filler->used), values[i].name))
			buffer_printf(buffer_next_item(&list, ", "), "{%s} is %s", values[i].name,
				      FIELD_TEXT_OF(field_find(values[i].name), answer));
	if (list.length)
		plan_note(
			filler->plan,
			"On %s, %s. Unless the program uses rdma_cm, pass that on in its options.",
			rail->name, buffer_text(&list));
	buffer_free(&list);
}

/* The list of devices. */

/* True if the command has a placeholder from which the program can tell its device. */
static bool names_device(const struct filler *filler)
{
	const char *list =
		"device,ibdev_index,pci,gid,lid,address,netdev,ifindex,label,lower_netdev,mac";

	for (char name[FIELD_TEXT_SIZE]; text_list_next(&list, name, sizeof(name));)
		if (text_list_has(buffer_text(&filler->used), name))
			return true;
	return false;
}

/* libibverbs does not list a device that has no node in /dev/infiniband. */
static bool sees_other_device(const struct job_plan *plan)
{
	ARRAY_FOR_EACH(device, plan->survey->host->devices)
		if (device != plan->rails.chosen.items->device && !device->management_only &&
		    !host_open_failed_with(device, ENOENT))
			return true;
	return false;
}

static void preload(const struct filler *filler)
{
	struct job_plan *plan = filler->plan;
	char path[PATH_MAX];
	const char *program =
		plan->command && loader_find_program(path, buffer_text(plan->words.items)) ? path
											   : NULL;
	struct buffer list = { 0 };
	struct error error;
	int err = loader_preload(&list, LIBRARY, program, &error);

	if (!err && program && providers_are_inside(program))
		err = error_set(&error, -ENOEXEC, "%.250s has its own copy of libibverbs", path);
	if (!err)
		plan_set(plan, PRELOAD, "%s", buffer_text(&list));
	else if (!names_device(filler) && sees_other_device(plan))
		plan_refuse(plan, REASON_NO_PRELOAD,
			    "The program would see every device, because %.300s. Run it under exec "
			    "with {device} in its options, or use an installed rdma-mapctl and a "
			    "program that can be preloaded.",
			    error.text);
	buffer_free(&list);
}

static void make_settings(struct job_plan *plan)
{
	const struct rail_port *own = plan->rails.chosen.items;
	struct job_gpus gpus =
		gpus_read(plan->survey->host, plan->environment, &plan->rails.failed);
	struct filler filler = { .plan = plan };

	plan_list_ports(plan, plan_add(plan, VERBS_DEVICES));
	put_first(&plan->rails.chosen, choose_own_rail(plan, &gpus));
	gpus_free(&gpus);
	plan_set(plan, VERBS_FIRST_DEVICE, "%s", own->device->name);
	filler.answer = *own->answer;
	if (own->kind == PORT_IB && own->pkey) {
		filler.answer.pkey = own->pkey->pkey;
		filler.answer.pkey_index = own->pkey->index;
	}
	for (size_t i = 0; i < plan->words.count; i++)
		fill_word(&filler, &plan->words.items[i], plan->command[i]);
	note_untold(&filler);
	preload(&filler);
	plan->rails.failed |= filler.used.failed;
	buffer_free(&filler.used);
}

const struct consumer consumer_verbs = {
	.name = "verbs",
	.title = "The program",
	.variables = &variables,
	.uses = PORT_ANY,
	.mixes = PORT_ANY,
	.stands_alone = true,
	.plan = make_settings,
};
