/* SPDX-License-Identifier: BSD-2-Clause */
/* Applies a question's targets, filters and inherited lists to each port. */
#include "rails/model.h"

#include <stdio.h>

#include "snapshot/reason.h"
#include "util/text.h"

#define LINK_LOCAL_PREFIX_LEN 10

/* What the targets that were matched so far say about one port. */
struct port_marks {
	bool is_named;
	bool is_needed;	 /* a target relies on it, so it is lost if it is idle */
	bool is_allowed; /* the lists and the filters in matcher.loose allow it */
	const struct rdmamap_answer *broken; /* a broken address that the job would have used */
};

/* A target with one set of filters. The selection points into the selector. */
struct reading {
	struct selector selector;
	struct selection selection;
};

struct matcher {
	struct rails *rails;
	struct port_marks *marks;
	const char *target; /* the target being matched, or NULL */
	size_t position;
	struct reading bare;   /* the target alone */
	struct reading loose;  /* with the filters that do not depend on the port's state */
	struct reading strict; /* with all the filters */
	const struct rdmamap_answer *first_unmapped;
	size_t unmapped_count; /* addresses within the targets that are on no RDMA port */
};

static struct rail_port *port_of(const struct matcher *matcher, const struct rdmamap_answer *answer)
{
	return survey_find(matcher->rails->survey, &matcher->rails->ports, answer);
}

static struct port_marks *marks_of(const struct matcher *matcher, const struct rail_port *port)
{
	return &matcher->marks[port - matcher->rails->ports.items];
}

/*
 * Every RoCE port has a link-local GID, even if it is not set up. So that GID is used only on
 * request.
 */
static bool asks_for_link_local(const struct lookup *lookup)
{
	return lookup->filter.gid || ip_is_link_local(&lookup->address) ||
	       (ip_is_link_local(&lookup->subnet) &&
		lookup->filter.prefix_len >= LINK_LOCAL_PREFIX_LEN);
}

static bool is_usable(const struct lookup *lookup, const struct rail_port *port,
		      const struct rdmamap_answer *answer)
{
	return answer_is_active(answer) && !port->fails_to_open &&
	       (host_port_works_without_address(port->port) || answer_is_routable(answer) ||
		asks_for_link_local(lookup));
}

static bool is_open_to_job(const struct rails *rails, const struct rail_port *port)
{
	return !port->is_withheld && !(rails->question->unusable_kinds & port->kind);
}

static bool lacks_address(const struct rails *rails, const struct rail_port *port,
			  const struct rdmamap_answer *answer)
{
	return rails->question->needs_address && port->kind != PORT_EFA &&
	       !answer_is_routable(answer);
}

static bool is_listed(const struct rails *rails, struct rail_port *port,
		      const struct rdmamap_answer *answer)
{
	const struct rails_question *question = rails->question;
	const char *variable = question->excluded_by
				       ? question->excluded_by(question->context, port, answer)
				       : NULL;

	port->excluded_by = variable ? variable : port->excluded_by;
	return !variable;
}

static void add_missing(struct rails *rails, const char *name, const struct rdmamap_why *why)
{
	if (!rails->missing.length)
		rails->first_missing = *why;
	buffer_add_text(buffer_next_item(&rails->missing, ", "), name);
}

/*
 * Judges an address that has no RDMA port. A subnet can also hold addresses of plain Ethernet
 * cards.
 */
static void judge_unmapped(struct matcher *matcher, const struct rdmamap_answer *answer)
{
	struct rdmamap_why why;

	if (survey_is_orphan(matcher->rails->survey, answer)) {
		why_set(&why, REASON_RAIL_DOWN, "%s is on %s, which has no carrier.",
			answer->address, answer->netdev);
		add_missing(matcher->rails, answer->netdev, &why);
	} else if (answer_is_routable(answer) && answer_reason(answer) != REASON_LOOPBACK &&
		   !matcher->unmapped_count++) {
		matcher->first_unmapped = answer;
	}
}

static void tell_unmapped(const struct matcher *matcher)
{
	const struct rdmamap_answer *first = matcher->first_unmapped;
	char more[32] = "";

	if (matcher->unmapped_count > 1)
		snprintf(more, sizeof(more), " and %zu more", matcher->unmapped_count - 1);
	if (first)
		buffer_add_line(&matcher->rails->left_out,
				"Skipped %s on %s%s, because no RDMA port has %s. For the cause, "
				"run: rdma-mapctl show",
				first->address, first->netdev, more,
				*more ? "those addresses" : "that address");
}

static void explain_missing(const struct matcher *matcher, struct rdmamap_why *why)
{
	const struct lookup *lookup = &matcher->bare.selection.lookup;
	const struct rdmamap_answer *best = lookup_best(matcher->rails->survey->map, lookup);
	const struct rail_port *port = best ? port_of(matcher, best) : NULL;

	if (!port || !answer_is_active(best))
		why_of_lookup(why, matcher->rails->survey->map, lookup);
	else if (port->is_withheld)
		why_set(why, REASON_NO_ACCESS,
			"This process cannot open %s: %s. It needs the device's node in "
			"/dev/infiniband, and the device's libibverbs provider. Provide those, or "
			"choose another port.",
			port->device->name, port->device->open_error);
	else
		why_set(why, REASON_LINK_LOCAL,
			"%s has only a link-local GID on %s, and routers do not forward those. "
			"Give it an address, or give the target fe80::/10 to use that GID.",
			best->netdev, port->name);
}

/*
 * True if the target names a port that works. [rails] applies to every job, even to one that may
 * open only some devices. So a withheld port counts as working, unless the target is from the
 * command line.
 */
static bool has_working_port(const struct matcher *matcher)
{
	const struct lookup *lookup = &matcher->bare.selection.lookup;
	const bool is_typed = matcher->rails->question->targets.count;

	LOOKUP_FOR_EACH(answer, matcher->rails->survey->map, lookup) {
		const struct rail_port *port = port_of(matcher, answer);

		if (port &&
		    (port->is_withheld ? !is_typed
				       : is_usable(lookup, port, answer) || port->is_reserve))
			return true;
	}
	return false;
}

/*
 * A target needs each port on which it names an address. If none of its ports works, it needs all.
 */
static void mark_named(struct matcher *matcher)
{
	const struct lookup *lookup = &matcher->bare.selection.lookup;
	const bool works = has_working_port(matcher);
	bool is_found = works;
	struct rdmamap_why why;

	matcher->rails->names_subnet |= lookup->subnet.family != 0;
	LOOKUP_FOR_EACH(answer, matcher->rails->survey->map, lookup) {
		const struct rail_port *port = port_of(matcher, answer);

		if (!port) {
			if (works)
				judge_unmapped(matcher, answer);
			continue;
		}

		const bool is_down = !port->usable &&
				     (answer->state == RDMAMAP_STATE_DOWN || port->fails_to_open);
		const bool is_needed =
			!port->is_withheld && (answer_is_routable(answer) || (!works && is_down));

		marks_of(matcher, port)->is_named = true;
		marks_of(matcher, port)->is_needed |= is_needed;
		is_found |= is_needed;
	}
	if (is_found)
		return;
	explain_missing(matcher, &why);
	add_missing(matcher->rails, matcher->target, &why);
}

/* A port that has a routable address is judged by that address, and not by its link-local GID. */
static void mark_allowed(struct matcher *matcher)
{
	const struct lookup *lookup = &matcher->loose.selection.lookup;

	LOOKUP_FOR_EACH(answer, matcher->rails->survey->map, lookup) {
		struct rail_port *port = port_of(matcher, answer);

		if (port && (!port->has_routable || answer_is_routable(answer) ||
			     is_usable(lookup, port, answer)))
			marks_of(matcher, port)->is_allowed |=
				is_listed(matcher->rails, port, answer);
	}
}

/*
 * The address of an IPoIB parent selects P_Key index 0 only if that is the port's usual partition.
 */
static void take_partition(struct matcher *matcher, struct rail_port *port)
{
	const struct rails_question *question = matcher->rails->question;
	const struct selector *filters = &question->filters;
	const struct rdmamap_answer *answer = port->answer;
	const bool by_filter = filters->pkey || filters->netdev[0] || filters->label[0];

	if (!port->pkey || !(matcher->target || by_filter))
		return;
	if (answer->pkey_index > 0 || filters->pkey)
		port->pkey = partition_at(port->port, answer->pkey_index);
	else if (!answer->address[0] || port->pkey->index > 0)
		return;
	port->has_named_partition = by_filter || !matcher->bare.selection.lookup.filter.device;
	matcher->rails->names_partition |=
		by_filter || (question->targets.count && port->has_named_partition);
}

static void take_answer(struct matcher *matcher, struct rail_port *port,
			const struct rdmamap_answer *answer)
{
	const struct lookup *lookup = &matcher->strict.selection.lookup;

	matcher->rails->failed |= ARRAY_APPEND(matcher->rails->accepted, answer) != 0;
	if (port->answer)
		return;
	port->answer = answer;
	port->usable = port->usable ? port->usable : answer;
	port->target = matcher->position;
	port->prefix_len = lookup->subnet.family ? lookup->filter.prefix_len : answer->prefix_len;
	take_partition(matcher, port);
}

static void mark_answers(struct matcher *matcher)
{
	const struct lookup *lookup = &matcher->strict.selection.lookup;
	const struct rails *rails = matcher->rails;

	LOOKUP_FOR_EACH(answer, rails->survey->map, lookup) {
		struct rail_port *port = port_of(matcher, answer);

		if (!port || !is_open_to_job(rails, port) || !is_listed(rails, port, answer))
			continue;
		if (is_usable(lookup, port, answer) && !lacks_address(rails, port, answer))
			take_answer(matcher, port, answer);
		else if (answer_is_routable(answer) && answer->state != RDMAMAP_STATE_STANDBY &&
			 !marks_of(matcher, port)->broken)
			marks_of(matcher, port)->broken = answer;
	}
}

static int read_target(const struct matcher *matcher, struct reading *reading,
		       struct rdmamap_why *why)
{
	TEXT_COPY(reading->selector.target, matcher->target ? matcher->target : "");

	const int err = selector_resolve(&reading->selector, matcher->rails->survey->map,
					 &reading->selection, why);

	reading->selection.lookup.filter.flags = LOOKUP_EVERYTHING;
	if (err == -EINVAL)
		matcher->rails->why = *why;
	return err;
}

static int match_target(struct matcher *matcher)
{
	struct rdmamap_why why;
	int err = read_target(matcher, &matcher->bare, &why);

	if (err == -ENOENT)
		add_missing(matcher->rails, matcher->target, &why);
	if (!err && matcher->target)
		mark_named(matcher);
	if (!err)
		err = read_target(matcher, &matcher->loose, &why);
	if (!err)
		err = read_target(matcher, &matcher->strict, &why);
	if (err)
		return err == -ENOENT ? 0 : err;
	mark_allowed(matcher);
	mark_answers(matcher);
	return 0;
}

/* Returns the reason why @port has no answer. */
static enum port_cause find_cause(const struct rails *rails, const struct rail_port *port,
				  const struct port_marks *marks)
{
	if (port->is_hidden)
		return port->device->management_only ? OUT_MANAGEMENT : OUT_CONFIGURATION;
	if (rails->is_declared && !marks->is_named)
		return OUT_NOT_NAMED;
	if (!marks->is_allowed)
		return port->excluded_by ? OUT_INHERITED : OUT_FILTER;
	if (!port->usable && !port_works(port) && !port->is_withheld)
		return answer_is_active(port->best) && !port->address ? OUT_LINK_LOCAL : OUT_IDLE;
	if (port->device->open_error[0])
		return OUT_CLOSED;
	if (!is_open_to_job(rails, port))
		return OUT_TRANSPORT;
	return lacks_address(rails, port, port->usable) ? OUT_NO_ADDRESS : OUT_FILTER;
}

static void judge_port(const struct rails *rails, struct rail_port *port,
		       const struct port_marks *marks)
{
	const bool is_needed = rails->is_declared ? marks->is_needed : port->is_missed;

	if (port->answer)
		return;
	port->cause = find_cause(rails, port, marks);
	if (!marks->is_allowed || !is_open_to_job(rails, port) || port->is_reserve)
		return;
	if (port->usable)
		port->fault = marks->broken;
	else if (is_needed)
		port->fault = port->address ? port->address : port->best;
	port->is_rejected = port->usable && !port->fault;
}

int rails_match(struct rails *rails, const member_list *targets)
{
	struct matcher *matcher = calloc(1, sizeof(*matcher));
	struct port_marks *marks = calloc(rails->ports.count + 1, sizeof(*marks));
	int err = matcher && marks ? 0 : -ENOMEM;

	if (!err) {
		struct selector *loose = &matcher->loose.selector;

		matcher->rails = rails;
		matcher->marks = marks;
		*loose = matcher->strict.selector = rails->question->filters;
		loose->gid_type = loose->family = loose->pkey = loose->min_rate = 0;
	}
	if (!err && !targets->count)
		err = match_target(matcher);
	for (; !err && matcher->position < targets->count; matcher->position++) {
		matcher->target = targets->items[matcher->position].text;
		err = match_target(matcher);
	}
	for (size_t i = 0; !err && i < rails->ports.count; i++)
		judge_port(rails, &rails->ports.items[i], &marks[i]);
	if (!err)
		tell_unmapped(matcher);
	free(marks);
	free(matcher);
	return err;
}
