/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs a selector on a map, and explains which member of a list has no active answer. */
#include "query/run.h"

#include <stdio.h>
#include <stdlib.h>

#include "snapshot/reason.h"
#include "util/buffer.h"
#include "util/text.h"

int selector_resolve_parts(const struct selector *selector, const struct snapshot *snapshot,
			   selector_parts *parts, struct rdmamap_why *why)
{
	member_list members = { 0 };
	int err = selector->target[0] ? list_split(selector->target, snapshot, &members, why)
				      : ARRAY_APPEND(members, { "" });

	/* The array must never be moved, since each part points into itself. */
	if (!err && !(parts->items = calloc(members.count, sizeof(*parts->items))))
		err = -ENOMEM;
	for (; !err && parts->count < members.count; parts->count++) {
		struct selector_part *part = &parts->items[parts->count];

		part->selector = *selector;
		TEXT_COPY(part->selector.target, members.items[parts->count].text);
		err = selector_resolve(&part->selector, snapshot, &part->selection, &part->why);
		part->is_resolved = !err;
		if (err == -ENOENT)
			err = 0;
		else if (err)
			*why = part->why;
	}
	free(members.items);
	return err;
}

bool selector_parts_match(const selector_parts *parts, size_t count, const struct snapshot_row *row)
{
	for (size_t i = 0; i < count; i++)
		if (parts->items[i].is_resolved &&
		    lookup_matches(&parts->items[i].selection.lookup, row))
			return true;
	return false;
}

static void name_member(struct rdmamap_why *why, const char *member)
{
	const struct rdmamap_why bare = *why;

	snprintf(why->message, sizeof(why->message), "%.127s: %.350s", member, bare.message);
}

/*
 * Sets @why if the map lacks one name of a filter's list. With @wants_active, the name must also
 * have an active answer that passes the other filters.
 */
static void check_name(const struct selection *selection, const char *text,
		       const struct rdmamap_filter *name, bool wants_active,
		       struct rdmamap_why *why)
{
	const struct snapshot *snapshot = selection->snapshot;
	struct lookup lookup = wants_active ? selection->lookup : (struct lookup){ 0 };

	if (name->device) {
		lookup.filter.device = name->device;
		lookup.filter.port = name->port;
	} else if (name->netdev) {
		lookup.filter.netdev = name->netdev;
	} else {
		lookup.filter.label = name->label;
	}

	const struct rdmamap_answer *best =
		wants_active ? lookup_best(snapshot, &lookup) : lookup_anything(snapshot, &lookup);

	if (why->reason[0] || (best && (!wants_active || answer_is_active(best))))
		return;
	why_of_lookup(why, snapshot, &lookup);
	name_member(why, text);
}

/*
 * Checks each name in the filters' lists. Otherwise a good name would hide one that is mistyped or
 * down.
 */
static void check_lists(const struct selection *selection, bool wants_active,
			struct rdmamap_why *why)
{
	char name[LIST_MEMBER_SIZE];

	for (const char *rest = selection->netdevs; text_list_next_word(&rest, name, sizeof(name));)
		check_name(selection, name, &(struct rdmamap_filter){ .netdev = name },
			   wants_active, why);
	for (const char *rest = selection->labels; text_list_next_word(&rest, name, sizeof(name));)
		check_name(selection, name, &(struct rdmamap_filter){ .label = name }, wants_active,
			   why);
	for (const char *rest = selection->devices;
	     text_list_next_word(&rest, name, sizeof(name));) {
		struct selection device = { 0 };

		if (target_resolve_device(name, selection->snapshot, &device, why) == 0)
			check_name(selection, name, &device.lookup.filter, wants_active, why);
	}
}

/* Sets @why for the first member that has no active answer. */
static void judge_parts(const selector_parts *parts, struct rdmamap_why *why)
{
	ARRAY_FOR_EACH(part, *parts) {
		const struct selection *selection = &part->selection;

		if (part->is_resolved) {
			const struct rdmamap_answer *best =
				lookup_best(selection->snapshot, &selection->lookup);

			check_lists(selection, !part->selector.target[0], &part->why);
			if (!part->why.reason[0] && (!best || !answer_is_active(best)))
				why_of_lookup(&part->why, selection->snapshot, &selection->lookup);
		}
		if (!part->why.reason[0])
			continue;
		*why = part->why;
		if (parts->count > 1)
			name_member(why, part->selector.target);
		return;
	}
}

/* Appends the answers of one part, except those that an earlier part has found. */
static int add_answers(const selector_parts *parts, size_t position, answer_list *answers)
{
	const struct selection *selection = &parts->items[position].selection;
	answer_list found = { 0 };
	int result = lookup_collect(selection->snapshot, &selection->lookup, &found);
	size_t i = 0;

	if (!position) {
		*answers = found;
		return result < 0 ? result : 0;
	}
	LOOKUP_FOR_EACH(answer, selection->snapshot, &selection->lookup) {
		const void *row = (const char *)answer - offsetof(struct snapshot_row, answer);

		if (result >= 0 && !selector_parts_match(parts, position, row))
			result = ARRAY_APPEND(*answers, found.items[i]);
		i++;
	}
	free(found.items);
	return result < 0 ? result : 0;
}

int selector_run(const struct selector *selector, const struct snapshot *snapshot, bool unmapped,
		 answer_list *answers, struct rdmamap_why *why)
{
	selector_parts parts = { 0 };

	why->reason[0] = why->message[0] = '\0';

	int err = selector_resolve_parts(selector, snapshot, &parts, why);

	for (size_t i = 0; !err && i < parts.count; i++) {
		if (unmapped)
			parts.items[i].selection.lookup.filter.flags |= RDMAMAP_UNMAPPED;
		if (parts.items[i].is_resolved)
			err = add_answers(&parts, i, answers);
	}
	if (!err)
		judge_parts(&parts, why);
	free(parts.items);
	return err;
}

int selector_run_best(const struct selector *selector, const struct snapshot *snapshot, bool gaps,
		      answer_list *answers, struct rdmamap_why *why)
{
	selector_parts parts = { 0 };

	why->reason[0] = why->message[0] = '\0';

	int err = selector_resolve_parts(selector, snapshot, &parts, why);

	for (size_t i = 0; !err && i < parts.count; i++) {
		const struct selector_part *part = &parts.items[i];
		struct rdmamap_answer best;

		answer_clear(&best);
		if ((part->is_resolved &&
		     lookup_run(snapshot, &part->selection.lookup, &best, sizeof(best), 1)) ||
		    (gaps && parts.count > 1))
			err = ARRAY_APPEND(*answers, best);
	}
	if (!err)
		judge_parts(&parts, why);
	free(parts.items);
	return err;
}

static bool is_first_active_of_port(const answer_list *answers, const struct rdmamap_answer *answer)
{
	ARRAY_FOR_EACH(other, *answers)
		if (answer_is_active(other) && answer_same_port(other, answer))
			return other == answer;
	return false;
}

void answers_expect(const answer_list *answers, int64_t expected, struct rdmamap_why *why)
{
	struct buffer ports = { 0 };
	int64_t count = 0;

	ARRAY_FOR_EACH(answer, *answers)
		if (is_first_active_of_port(answers, answer))
			buffer_printf(&ports, "%s %s:%d", count++ ? "," : ":", answer->device,
				      answer->port);
	if (count < expected)
		why_set(why, REASON_TOO_FEW,
			"Expected %jd active ports, and found %jd%s. "
			"rdma-mapctl show lists the others.",
			(intmax_t)expected, (intmax_t)count, buffer_text(&ports));
	buffer_free(&ports);
}

int selector_route(struct rtnl *rtnl, const struct snapshot *snapshot,
		   const struct route_request *request, route_list *results,
		   struct rdmamap_why *why)
{
	struct route_question question = { .wants_macs = true };
	struct selection selection;
	int result = target_resolve_address(request->peer, snapshot, &question.peer,
					    &question.peer_scope, why);

	if (!result && request->from)
		result = target_resolve_address(request->from, snapshot, &question.from,
						&question.from_scope, why);
	if (!result)
		result = selector_resolve(request->filters, snapshot, &selection, why);
	if (result)
		return result == -ENOENT ? 0 : result;

	struct rdmamap_why absent = { 0 };

	check_lists(&selection, false, &absent);
	if (absent.reason[0]) {
		*why = absent;
		return 0;
	}
	if (ip_is_unspecified(&question.from))
		question.from = (struct ip_address){ 0 };
	question.lookup = selection.lookup;
	question.lookup.filter.flags |= request->all ? RDMAMAP_ALL_RAILS : 0;
	result = route_run(rtnl, snapshot, &question, results, why);
	if (result > 1 && !request->all)
		results->count = 1;
	return result < 0 ? result : (int)results->count;
}
