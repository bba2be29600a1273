/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs the steps that choose a job's rails, and then checks the result for reasons to refuse. */
#include "rails/rails.h"

#include <stdio.h>
#include <sys/param.h>

#include "query/run.h"
#include "util/text.h"

const struct rails_question rails_plain_question = { 0 };

/* Returns the role of a port that is neither a rail nor lost. */
static enum port_role role_without_job(const struct rail_port *port)
{
	switch (port->cause) {
	case OUT_MANAGEMENT:
		return ROLE_MANAGEMENT;
	case OUT_CONFIGURATION:
		return ROLE_EXCLUDED;
	case OUT_CLOSED:
		return port->is_withheld ? ROLE_EXCLUDED : ROLE_SPARE;
	case OUT_TRANSPORT:
	case OUT_NO_ADDRESS:
	case OUT_FILTER:
	case OUT_INHERITED:
		return port->usable || port->is_missed ? ROLE_EXCLUDED : ROLE_SPARE;
	default:
		if (!port->usable || port->is_behind_pf)
			return ROLE_SPARE;
		return port->has_default_route ? ROLE_FRONT_END : ROLE_OTHER_FABRIC;
	}
}

/* Switches to the port's address in the partition that the job will use, if it has one there. */
static void settle_answer(const struct rails *rails, struct rail_port *port)
{
	if (!port->pkey || port->answer->pkey_index == port->pkey->index)
		return;
	ARRAY_FOR_EACH(each, rails->accepted) {
		if (answer_same_port(*each, port->answer) && answer_is_routable(*each) &&
		    (*each)->pkey_index == port->pkey->index) {
			port->answer = *each;
			return;
		}
	}
}

/*
 * Sorts by target and then by rank. The rows of a map are stored best first, so pointers give the
 * rank.
 */
static int compare_chosen(const void *left, const void *right)
{
	const struct rail_port *a = left;
	const struct rail_port *b = right;

	return a->target != b->target ? COMPARE(a->target, b->target)
				      : COMPARE(a->answer, b->answer);
}

static void give_roles(struct rails *rails)
{
	const bool takes_all = rails->is_declared || rails->question->is_chosen;

	fabric_group(rails);
	if (!takes_all)
		fabric_choose(rails);
	ARRAY_FOR_EACH(port, rails->ports) {
		if (takes_all && (port->answer || port->fault))
			port->role = port->answer ? ROLE_RAIL : ROLE_LOST;
		if (port->answer && port->role == ROLE_RAIL) {
			settle_answer(rails, port);
			rails->failed |= ARRAY_APPEND(rails->chosen, *port) != 0;
		} else if (port->role != ROLE_LOST) {
			port->role = role_without_job(port);
		}
	}
	array_sort(rails->chosen.items, rails->chosen.count, sizeof(*rails->chosen.items),
		   compare_chosen);
}

static int assign(struct rails *rails)
{
	const struct rails_question *question = rails->question;
	const char *use = rails->survey->host->rails.use;
	member_list declared = { 0 };
	int err = 0;

	ARRAY_FOR_EACH(port, rails->survey->ports)
		err = err ? err : ARRAY_APPEND(rails->ports, *port);
	if (!err && *use && !question->targets.count && !question->is_chosen)
		err = list_split(use, rails->survey->map, &declared, &rails->why);
	rails->is_declared = question->targets.count || declared.count;
	if (!err)
		err = rails_match(rails, declared.count ? &declared : &question->targets);
	if (err == -EINVAL && declared.count) {
		const struct rdmamap_why cause = rails->why;

		why_set(&rails->why, REASON_BAD_INPUT, "use in [rails] of rdma-mapd.conf: %.400s",
			cause.message);
	}
	if (!err)
		give_roles(rails);
	free(declared.items);
	return err;
}

/* Refuses with the reason and message of @why, unless that is empty. */
static void refuse_as(struct rails *rails, const struct rdmamap_why *why)
{
	if (why->reason[0])
		rails_refuse(rails, reason_of_name(why->reason), "%s", why->message);
}

static bool share_fabric(const struct rail_port *a, const struct rail_port *b)
{
	return a->fabric == b->fabric;
}

/*
 * Offers commands that name the working ports, with which the user can confirm that those are
 * meant.
 */
static void offer_other_fabrics(struct rails *rails)
{
	port_list others = { 0 };

	ARRAY_FOR_EACH(port, rails->ports)
		if (port->answer && !port->is_behind_pf)
			rails->failed |= ARRAY_APPEND(others, *port) != 0;
	rails_offer_groups(rails, &others, share_fabric, NULL);
	free(others.items);
}

static const char *way_to_allow_degraded(const struct rails *rails)
{
	return rails->question->command.head
		       ? "give --allow-degraded"
		       : "set RDMAMAP_RAILS_ALLOW_DEGRADED, or allow_degraded in Python";
}

static bool works_like_lost(const struct rails *rails)
{
	const struct rail_port *tried = NULL;

	ARRAY_FOR_EACH(lost, rails->ports) {
		if (lost->role != ROLE_LOST || (tried && port_is_like(lost, tried)))
			continue;
		ARRAY_FOR_EACH(port, rails->ports)
			if (port->answer && port_is_like(lost, port))
				return true;
		tried = lost;
	}
	return false;
}

static void refuse_for_lost(struct rails *rails, const char *lost)
{
	const size_t left = rails->chosen.count;

	if (left && rails->fabrics < 2) {
		rails_refuse(rails, REASON_RAIL_DOWN,
			     "Some rails are down: %.300s. To find the cause, run rdma-mapctl "
			     "doctor. To run on the %zu that %s left, %s.",
			     lost, left, left == 1 ? "is" : "are", way_to_allow_degraded(rails));
		rails_offer(rails, "", " --allow-degraded");
		return;
	}
	if (left || works_like_lost(rails))
		rails_refuse(rails, REASON_RAIL_DOWN,
			     "Some rails are down: %.300s. To find the cause, run rdma-mapctl "
			     "doctor. The working ports may belong to another network, so they are "
			     "used only if you name them.",
			     lost);
	else
		rails_refuse(rails, REASON_RAIL_DOWN,
			     "All of this job's rails are down: %.300s. To find the cause, run "
			     "rdma-mapctl "
			     "doctor. Other ports are used only if you name them.",
			     lost);
	offer_other_fabrics(rails);
}

/*
 * If a target from the command line matches nothing, that is more likely a typo than a lost card.
 */
static void check_lost(struct rails *rails)
{
	const bool may_go_on =
		rails->question->allow_degraded && rails->chosen.count && rails->fabrics < 2;
	struct buffer lost = { 0 };

	rails_name_lost(&lost, rails);
	if (lost.length && may_go_on)
		buffer_add_line(&rails->notes, "The job runs degraded, without %s.",
				buffer_text(&lost));
	else if (rails->missing.length && rails->question->targets.count)
		refuse_as(rails, &rails->first_missing);
	else if (lost.length)
		refuse_for_lost(rails, buffer_text(&lost));
	rails->failed |= lost.failed;
	buffer_free(&lost);
}

/*
 * Returns the port that came closest to being used. Ports that a filter was meant to drop are
 * ignored.
 */
static const struct rail_port *find_closest_miss(const struct rails *rails)
{
	const struct rail_port *closest = NULL;

	ARRAY_FOR_EACH(port, rails->ports) {
		if (port->cause == OUT_FILTER && rails->question->filters.includes)
			continue;
		if (!closest || port->cause > closest->cause ||
		    (port->cause == closest->cause && port->best < closest->best))
			closest = port;
	}
	return closest;
}

static void explain_none(struct rails *rails, const struct rdmamap_why *filters)
{
	static const enum reason reasons[] = { [OUT_CLOSED] = REASON_NO_ACCESS,
					       [OUT_LINK_LOCAL] = REASON_LINK_LOCAL,
					       [OUT_TRANSPORT] = REASON_UNSUPPORTED,
					       [OUT_NO_ADDRESS] = REASON_NO_ADDRESS };
	const struct rail_port *port = find_closest_miss(rails);
	const enum port_cause cause = port ? port->cause : OUT_NONE;
	struct rdmamap_why why;

	if (cause == OUT_INHERITED)
		rails_refuse(rails, REASON_CONFLICT, "%s excludes every rail.", port->excluded_by);
	if (rails->question->filters.includes)
		refuse_as(rails, filters);
	if (cause == OUT_IDLE) {
		why_of_answer(&why, port->address ? port->address : port->best);
		refuse_as(rails, &why);
	} else if (cause == OUT_FILTER || (cause < OUT_IDLE && rails->question->filters.is_set)) {
		rails_refuse(
			rails, REASON_NO_MATCH,
			"The filters leave no port that the job can use. Remove some of them.");
	} else if (cause != OUT_INHERITED) {
		const bool has_reason = cause > OUT_IDLE && cause < ARRAY_SIZE(reasons);

		rails_refuse(rails, has_reason ? reasons[cause] : REASON_NO_RDMA_DEVICE,
			     "This network namespace has no RDMA port that the job can use. To "
			     "find the cause, run rdma-mapctl doctor.");
	}
}

/* Checks each name in a filter's list, since the other names would hide one that is mistyped. */
static int check_filters(struct rails *rails)
{
	const struct rails_question *question = rails->question;
	struct rdmamap_why why = { "", "" };
	answer_list answers = { 0 };
	const int err = question->filters.includes
				? selector_run(&question->filters, rails->survey->map, false,
					       &answers, &why)
				: 0;

	free(answers.items);
	if (!rails->chosen.count)
		explain_none(rails, &why);
	else if (!question->allow_degraded)
		refuse_as(rails, &why);
	if (err == -EINVAL)
		rails->why = why;
	return err;
}

static bool are_any_two(const struct rail_port *a, const struct rail_port *b)
{
	(void)a;
	(void)b;
	return true;
}

static bool can_take_all(const struct rails *rails)
{
	ARRAY_FOR_EACH(port, rails->chosen)
		if (!port_speaks_like(port, rails->chosen.items) &&
		    ((port->kind | rails->chosen.items->kind) & ~rails->question->mixes))
			return false;
	return true;
}

static void check_tie(struct rails *rails)
{
	struct buffer groups = { 0 };

	if (rails->reason || rails->fabrics < 2)
		return;
	rails_offer_groups(rails, &rails->chosen, share_fabric, &groups);
	if (can_take_all(rails))
		rails_offer_groups(rails, &rails->chosen, are_any_two, NULL);
	rails_refuse(rails, REASON_AMBIGUOUS_FABRIC,
		     "Several fabrics are equally large: %.340s. Name the rails as targets, or in "
		     "[rails] of rdma-mapd.conf.",
		     buffer_text(&groups));
	buffer_free(&groups);
}

static void offer_without(struct rails *rails, const struct rail_port *port)
{
	struct buffer option = { 0 };

	buffer_printf(&option, " --exclude %s", TEXT_WORD(port->name));
	rails_offer(rails, "", buffer_text(&option));
	rails->failed |= option.failed;
	buffer_free(&option);
}

/*
 * Two rails can have the same address in a container on a bond, which cannot see the active member.
 */
static void check_shared_address(struct rails *rails, const struct rail_port *port)
{
	if (!answer_is_routable(port->answer) ||
	    !port_shares_address(rails->survey->map, port, port->answer))
		return;
	for (const struct rail_port *other = rails->chosen.items; other < port; other++) {
		if (port->answer->ifindex != other->answer->ifindex ||
		    strcmp(port->answer->address, other->answer->address) != 0 ||
		    !rails_refuse(rails, REASON_AMBIGUOUS_FABRIC,
				  "%s on %s belongs to both %s and %s, as happens on top of a "
				  "bond, but packets reach only one of them. Name the device of "
				  "the bond's active member.",
				  port->answer->address, port->answer->netdev, other->name,
				  port->name))
			continue;
		offer_without(rails, port);
		offer_without(rails, other);
	}
}

static void check_partition(struct rails *rails, const struct rail_port *port)
{
	bool is_guess = false;
	char option[32];

	if (!port->pkey || port->has_named_partition || rails->names_partition ||
	    rails->question->has_partition)
		return;
	partition_usual(rails->survey->map, port, &is_guess);
	if (!is_guess || !rails_refuse(rails, REASON_AMBIGUOUS_FABRIC,
				       "%s is a full member of several partitions, but not of the "
				       "one at index 0. Choose a partition with --pkey, or name "
				       "its IPoIB subnet in [rails] of rdma-mapd.conf.",
				       port->name))
		return;
	ARRAY_FOR_EACH(entry, port->port->pkeys) {
		snprintf(option, sizeof(option), " --pkey 0x%04x", (unsigned int)entry->pkey);
		if (partition_is_full(entry))
			rails_offer(rails, "", option);
	}
}

/* Counts the rails of the whole host, including those that are lost, filtered out or withheld. */
static int count_rails_of_host(const struct survey *survey, size_t *count)
{
	struct survey all = *survey;
	struct rails whole = { .survey = &all, .question = &rails_plain_question };
	int err = 0;

	all.ports = (port_list){ 0 };
	ARRAY_FOR_EACH(port, survey->ports) {
		err = err ? err : ARRAY_APPEND(all.ports, *port);
		if (!err)
			all.ports.items[all.ports.count - 1].is_withheld = false;
	}
	err = err ? err : assign(&whole);
	*count = whole.chosen.count + ports_count_role(&whole.ports, ROLE_LOST);
	rails_free(&whole);
	free(all.ports.items);
	return err;
}

/* Returns "expect" of [rails], or 0 if the question replaces it. */
static int32_t declared_count(const struct rails *rails)
{
	const struct rails_question *question = rails->question;

	if (question->expect || question->targets.count || question->is_chosen)
		return 0;
	return rails->survey->host->rails.expect;
}

static int check_declared_count(struct rails *rails)
{
	const struct rails_question *question = rails->question;
	const int32_t expected = declared_count(rails);
	size_t count = 0;

	if (rails->reason || !expected)
		return 0;

	const int err = count_rails_of_host(rails->survey, &count);

	if (err || count >= (size_t)expected)
		return err;
	if (question->allow_degraded) {
		buffer_add_line(&rails->notes,
				"The job runs degraded: this host has %zu of %d rails.", count,
				expected);
		return 0;
	}
	rails_refuse(
		rails, REASON_TOO_FEW,
		"[rails] in rdma-mapd.conf expects %d rails, but this host has %zu. "
		"rdma-mapctl --brief shows the role of each port. A card that is missing there has "
		"lost its driver or left the PCI bus. To run on the rails that are left, %s.",
		expected, count, way_to_allow_degraded(rails));
	rails_offer(rails, "", " --allow-degraded");
	return 0;
}

static int narrow_to_place(struct rails *rails)
{
	const struct rails_question *question = rails->question;
	struct rdmamap_why why = { "", "" };
	answer_list all = { 0 };
	answer_list near = { 0 };
	size_t kept = 0;
	int err = 0;

	ARRAY_FOR_EACH(port, rails->chosen)
		if (ARRAY_APPEND(all, *port->answer) || ARRAY_APPEND(near, *port->answer))
			err = -ENOMEM;
	err = err ? err : near_keep(rails->survey->host, &question->place, &near, &why);
	if (err == -EINVAL)
		rails->why = why;
	if (!err && !rails->reason) {
		const answer_list *given = question->ignores_place ? &all : &near;

		/* The answers that are left are still in the order of the rails. */
		ARRAY_FOR_EACH(port, rails->chosen)
			if (kept < given->count &&
			    answer_same_port(&given->items[kept], port->answer))
				rails->chosen.items[kept++] = *port;
		rails->chosen.count = kept;
		if (question->expect && !why.reason[0])
			answers_expect(given, question->expect, &why);
		refuse_as(rails, &why);
	}
	free(all.items);
	free(near.items);
	return err;
}

/* A slow rail stays a rail, because all hosts of a job must have the same number of them. */
static void note_slow_rails(struct rails *rails)
{
	/* The rate of each fabric's fastest rail, at the position of the fabric's first port. */
	int32_t *rates = calloc(rails->ports.count + 1, sizeof(*rates));

	if (!rates) {
		rails->failed = true;
		return;
	}
	ARRAY_FOR_EACH(rail, rails->chosen) {
		int32_t *fastest = &rates[rail->fabric - rails->ports.items];

		*fastest = MAX(*fastest, rail->port->rate_mbps);
	}
	ARRAY_FOR_EACH(slow, rails->chosen) {
		const int32_t fastest = rates[slow->fabric - rails->ports.items];

		if (slow->port->rate_mbps > 0 && slow->port->rate_mbps < fastest)
			buffer_add_line(&rails->notes,
					"%s runs at %g Gb/s, but other rails run at %g Gb/s. It "
					"will slow the job down.",
					slow->name, slow->port->rate_mbps / 1000.0,
					fastest / 1000.0);
	}
	free(rates);
}

/* A subnet cannot match a port that lost its address with its link, as happens under DHCP. */
static void note_unnamed_idle(struct rails *rails)
{
	if (!rails->names_subnet || !rails->chosen.count || rails->question->expect ||
	    rails->question->filters.is_set || declared_count(rails))
		return;
	ARRAY_FOR_EACH(port, rails->ports)
		if (port->cause == OUT_NOT_NAMED && port->is_missed && !port->address &&
		    !port->is_withheld && port_is_like(port, rails->chosen.items))
			buffer_add_line(
				&rails->notes,
				"%s may be a lost rail: it has the same card model, but it is idle "
				"and has no address for the subnet to match. To refuse a job when "
				"a rail is missing, give --expect%s.",
				port->name,
				rails->question->targets.count ? "" : ", or set expect in [rails]");
}

static bool excludes_anything(const struct rails *rails, const char *pattern)
{
	LOOKUP_FOR_EACH(answer, rails->survey->map, &lookup_everything)
		if (selector_exclusion_matches(pattern, answer))
			return true;
	ARRAY_FOR_EACH(port, rails->ports)
		if (selector_exclusion_matches(pattern, port->best))
			return true;
	return false;
}

static void note_unused_exclusions(struct rails *rails)
{
	const char *list = rails->question->filters.exclude;

	for (char pattern[PATTERN_SIZE]; selector_next_exclusion(&list, pattern);)
		if (!excludes_anything(rails, pattern))
			buffer_add_line(&rails->notes,
					"--exclude %s matches no device, port, netdev or address.",
					pattern);
}

int rails_choose(struct rails *rails, const struct survey *survey,
		 const struct rails_question *question)
{
	*rails = (struct rails){ .survey = survey, .question = question };

	int err = assign(rails);

	if (err)
		return err;
	if (!question->is_chosen)
		rails_tell_left_out(rails);
	check_lost(rails);
	err = check_filters(rails);
	check_tie(rails);
	ARRAY_FOR_EACH(port, rails->chosen) {
		check_shared_address(rails, port);
		check_partition(rails, port);
	}
	err = err ? err : check_declared_count(rails);
	err = err ? err : narrow_to_place(rails);
	note_slow_rails(rails);
	note_unnamed_idle(rails);
	note_unused_exclusions(rails);
	return !err && rails_failed(rails) ? -ENOMEM : err;
}

bool rails_are_unjoined(const struct rails *rails)
{
	bool are_apart = false;

	ARRAY_FOR_EACH(rail, rails->chosen) {
		const struct ip_address address = answer_address(rail->answer);

		if (rail->kind != PORT_ROCE || !answer_is_routable(rail->answer) ||
		    survey_route_beyond(rails->survey, rail->answer, false))
			return false;
		are_apart |= !answer_subnet_has(rails->chosen.items->answer, &address);
	}
	return rails->survey->host->has_routes && are_apart;
}

bool rails_failed(const struct rails *rails)
{
	return rails->failed || rails->missing.failed || rails->left_out.failed ||
	       rails->notes.failed || rails->choices.failed;
}

void rails_free(struct rails *rails)
{
	free(rails->ports.items);
	free(rails->chosen.items);
	free(rails->accepted.items);
	buffer_free(&rails->missing);
	buffer_free(&rails->left_out);
	buffer_free(&rails->notes);
	buffer_free(&rails->choices);
	*rails = (struct rails){ 0 };
}
