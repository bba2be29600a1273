/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns the targets and filters of a command line into answers. */
#include "ctl/common/question.h"

#include <stdlib.h>

#include "snapshot/reason.h"

int question_failure(int err, const struct rdmamap_why *why)
{
	return err == -EINVAL ? fail(STATUS_BAD_INPUT, "%s", why->message) : fail_out_of_memory();
}

int question_selector(const struct invocation *invocation, const char *target,
		      struct selector *selector)
{
	struct error error;

	*selector = invocation->filters;
	if (target && selector_set(selector, "target", target, &error))
		return fail(STATUS_BAD_INPUT, "%s", error.text);
	return STATUS_OK;
}

int question_split(const struct invocation *invocation, const char *text, member_list *members)
{
	struct rdmamap_why why;
	const int err = list_split(text, &invocation->source.map, members, &why);

	return err ? question_failure(err, &why) : STATUS_OK;
}

static bool asks_for_closest(const struct invocation *invocation)
{
	return question_need(invocation) != SOURCE_MAP || option_value(invocation, "--numa");
}

int question_check_given(const struct invocation *invocation)
{
	if (invocation->arguments.count || invocation->filters.is_set ||
	    asks_for_closest(invocation) || option_value(invocation, "--expect"))
		return STATUS_OK;
	return fail(STATUS_BAD_INPUT,
		    "%s needs a TARGET (an address, a subnet, a MAC, a netdev, an alias "
		    "label or DEVICE[:PORT]) or a filter such as --gid",
		    invocation->command->name);
}

/* Appends the answers for @target, which may be NULL. Sets @why unless one of them is active. */
static int ask(const struct invocation *invocation, const char *target, answer_list *answers,
	       struct rdmamap_why *why)
{
	answer_list found = { 0 };
	struct selector selector;

	if (question_selector(invocation, target, &selector))
		return STATUS_BAD_INPUT;

	int err = selector_run(&selector, &invocation->source.map, false, &found, why);

	ARRAY_FOR_EACH(answer, found)
		if (ARRAY_APPEND(*answers, *answer))
			err = -ENOMEM;
	free(found.items);
	return err ? question_failure(err, why) : STATUS_OK;
}

enum source_need question_need(const struct invocation *invocation)
{
	if (option_value(invocation, "--brief"))
		return SOURCE_DETAILS;
	return option_value(invocation, "--near") || option_value(invocation, "--gpu")
		       ? SOURCE_LAYOUT
		       : SOURCE_MAP;
}

int question_place(const struct invocation *invocation, struct place *place, int32_t *expected)
{
	int64_t ports = 0;
	int64_t number = 0;

	if (option_number(invocation, "--expect", 1, INT32_MAX, &ports) ||
	    option_number(invocation, "--gpu", 0, INT32_MAX, &number) ||
	    option_number(invocation, "--numa", 0, INT32_MAX, &number))
		return STATUS_BAD_INPUT;
	*place = (struct place){ .pci = option_value(invocation, "--near"),
				 .has_gpu = option_value(invocation, "--gpu"),
				 .has_node = option_value(invocation, "--numa"),
				 .number = (int32_t)number };
	*expected = (int32_t)ports;
	return STATUS_OK;
}

/* Applies --near, --gpu or --numa to @answers, and sets @why if that or --expect is not met. */
static int narrow(const struct invocation *invocation, answer_list *answers,
		  struct rdmamap_why *why)
{
	struct place place;
	int32_t expected;

	if (question_place(invocation, &place, &expected))
		return STATUS_BAD_INPUT;

	const int err = near_keep(&invocation->source.host, &place, answers, why);

	if (err)
		return question_failure(err, why);
	if (expected && !why->reason[0])
		answers_expect(answers, expected, why);
	return STATUS_OK;
}

/* With -o, each target gets a line even without an answer, so that the lines match up. */
static int keep_best_of_each(const struct invocation *invocation, const char *target,
			     answer_list *answers)
{
	struct selector selector;
	struct rdmamap_why why;

	answers->count = 0;
	if (question_selector(invocation, target, &selector))
		return STATUS_BAD_INPUT;

	const int err = selector_run_best(&selector, &invocation->source.map,
					  option_value(invocation, "-o"), answers, &why);

	return err ? question_failure(err, &why) : STATUS_OK;
}

int question_lookup(const struct invocation *invocation, bool all, answer_list *answers,
		    struct rdmamap_why *why)
{
	const char *target = invocation->arguments.count ? invocation->arguments.items[0] : NULL;
	int status = ask(invocation, target, answers, why);

	if (!status)
		status = narrow(invocation, answers, why);
	if (status || all)
		return status;
	if (!asks_for_closest(invocation))
		return keep_best_of_each(invocation, target, answers);
	if (answers->count > 1)
		answers->count = 1;
	return STATUS_OK;
}
