/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl route: prints the local address, port and GID index that reach each peer. */
#include <stdio.h>
#include <stdlib.h>

#include "ctl/common/question.h"
#include "ctl/output/answers.h"
#include "probe/peer.h"

struct route_report {
	const struct invocation *invocation;
	struct rtnl rtnl;
	ARRAY(struct output_route) rows;
	answer_list left_out;	/* the rails that have no route */
	struct rdmamap_why why; /* for the first peer that no active rail reaches */
	struct buffer notes;	/* each ends in a NUL */
	bool is_list;
	bool names_peers; /* the peers are not the one address that was typed */
};

static bool has_port(const route_list *results, const answer_list *left_out,
		     const struct rdmamap_answer *rail)
{
	ARRAY_FOR_EACH(result, *results)
		if (answer_same_port(&result->answer, rail))
			return true;
	ARRAY_FOR_EACH(other, *left_out)
		if (answer_same_port(other, rail))
			return true;
	return false;
}

/* Finds the active ports that have an address of the same family, but no route to the peer. */
static int find_left_out(const struct invocation *invocation, const route_list *results,
			 answer_list *left_out)
{
	const struct rdmamap_answer *first = &results->items[0].answer;
	struct selection selection;

	if (results->items[0].hop.local || !answer_is_routable(first) ||
	    selector_resolve(&invocation->filters, &invocation->source.map, &selection,
			     &(struct rdmamap_why){ 0 }))
		return 0;
	LOOKUP_FOR_EACH(rail, &invocation->source.map, &selection.lookup)
		if (answer_is_active(rail) && rail->family == first->family &&
		    answer_is_routable(rail) && !has_port(results, left_out, rail) &&
		    ARRAY_APPEND(*left_out, *rail))
			return -ENOMEM;
	return 0;
}

static int note_left_out(struct route_report *report, const char *peer, const route_list *results)
{
	answer_list *all = &report->left_out;
	answer_list left_out = { 0 };
	struct buffer rails = { 0 };
	int err = find_left_out(report->invocation, results, &left_out);

	ARRAY_FOR_EACH(rail, left_out) {
		buffer_printf(buffer_next_item(&rails, ", "), "%s on %s (%s:%d)", rail->address,
			      rail->netdev, rail->device, rail->port);
		if (!err && !has_port(&(const route_list){ 0 }, all, rail))
			err = ARRAY_APPEND(*all, *rail);
	}
	if (left_out.count)
		buffer_printf(&report->notes, "left out, with no route to %s: %s%c", peer,
			      buffer_text(&rails), '\0');
	buffer_free(&rails);
	free(left_out.items);
	return err;
}

/* Replaces @results. Returns as selector_route() does. */
static int find_routes(struct route_report *report, const char *address, route_list *results,
		       struct rdmamap_why *why)
{
	const struct invocation *invocation = report->invocation;
	const struct route_request request = { .peer = address,
					       .from = option_value(invocation, "--from"),
					       .filters = &invocation->filters,
					       .all = option_value(invocation, "--all") };

	results->count = 0;
	*why = (struct rdmamap_why){ 0 };
	return selector_route(&report->rtnl, &invocation->source.map, &request, results, why);
}

/* With -o, each peer of a list gets a line even without an answer, so that the lines match up. */
static int add_rows(struct route_report *report, const char *address, const route_list *results)
{
	struct output_route row = { 0 };
	int err = 0;

	ip_split_port(row.peer.text, sizeof(row.peer.text), address);
	answer_clear(&row.result.answer);
	if (!results->count && report->is_list && option_value(report->invocation, "-o"))
		return ARRAY_APPEND(report->rows, row);
	for (size_t i = 0; !err && i < results->count; i++) {
		row.result = results->items[i];
		err = ARRAY_APPEND(report->rows, row);
	}
	return err;
}

static void keep_why(struct route_report *report, const char *peer, const char *address,
		     const struct rdmamap_why *why)
{
	struct rdmamap_why *kept = &report->why;

	if (kept->reason[0] || !why->reason[0])
		return;
	*kept = *why;
	if (strcmp(peer, address) != 0)
		snprintf(kept->message, sizeof(kept->message), "%.70s is %.60s: %.350s", peer,
			 address, why->message);
	else if (report->is_list)
		snprintf(kept->message, sizeof(kept->message), "%.70s: %.400s", peer, why->message);
}

static int ask_addresses(struct route_report *report, const char *peer,
			 const member_list *addresses)
{
	route_list results = { 0 };
	route_list all = { 0 };
	struct rdmamap_why why;
	int result = 0;

	ARRAY_FOR_EACH(address, *addresses) {
		result = find_routes(report, address->text, &results, &why);
		if (result >= 0)
			result = add_rows(report, address->text, &results);
		for (size_t j = 0; result >= 0 && j < results.count; j++)
			result = ARRAY_APPEND(all, results.items[j]);
		if (result < 0)
			break;
		keep_why(report, peer, address->text, &why);
	}
	if (result >= 0 && all.count && option_value(report->invocation, "--all") &&
	    !option_value(report->invocation, "--from"))
		result = note_left_out(report, peer, &all);
	free(results.items);
	free(all.items);
	return result < 0 ? question_failure(result, &why) : STATUS_OK;
}

/*
 * Keeps the addresses that an active rail reaches. If there are none, it keeps the first that any
 * rail reaches, or else the first of all.
 */
static void keep_reached(struct route_report *report, member_list *addresses)
{
	const struct list_member *spare = NULL;
	route_list results = { 0 };
	struct rdmamap_why why;
	size_t kept = 0;

	ARRAY_FOR_EACH(address, *addresses) {
		if (find_routes(report, address->text, &results, &why) <= 0)
			continue;
		if (answer_is_active(&results.items->answer))
			addresses->items[kept++] = *address;
		else if (!spare)
			spare = address;
	}
	if (!kept && spare)
		addresses->items[0] = *spare;
	addresses->count = kept ? kept : 1;
	free(results.items);
}

static int refuse_several(const char *name, const member_list *addresses)
{
	struct buffer list = { 0 };

	ARRAY_FOR_EACH(address, *addresses)
		buffer_add_text(buffer_next_item(&list, ", "), address->text);
	complain("%s has several addresses that a port reaches: %s. Give one, choose with a filter "
		 "such as -4 or --device, or list them with --all",
		 name, buffer_text(&list));
	buffer_free(&list);
	return STATUS_BAD_INPUT;
}

static int find_addresses(struct route_report *report, const char *name, member_list *addresses)
{
	const struct invocation *invocation = report->invocation;
	struct error error;

	if (invocation->source.map.header->flags & SNAPSHOT_REPLAY)
		return fail(STATUS_BAD_INPUT,
			    "\"%s\" is not an IPv4 or IPv6 address, and a recorded host cannot "
			    "resolve a name",
			    name);

	const int err = peer_resolve(name, invocation->filters.family, addresses, &error);

	if (err == -ENOENT)
		return fail(STATUS_BAD_INPUT, "\"%s\" is no address and no host name: %s", name,
			    error.text);
	if (err)
		return fail_out_of_memory();
	keep_reached(report, addresses);
	report->names_peers = true;
	if (addresses->count > 1 && !option_value(invocation, "--all"))
		return refuse_several(name, addresses);
	return STATUS_OK;
}

static int ask_peer(struct route_report *report, const struct list_member *peer)
{
	member_list addresses = { 0 };
	int status;

	if (peer_is_name(peer->text))
		status = find_addresses(report, peer->text, &addresses);
	else
		status = ARRAY_APPEND(addresses, *peer) ? fail_out_of_memory() : STATUS_OK;
	if (!status)
		status = ask_addresses(report, peer->text, &addresses);
	free(addresses.items);
	return status;
}

static int ask(struct route_report *report)
{
	const struct invocation *invocation = report->invocation;
	const struct buffer *notes = &report->notes;
	member_list peers = { 0 };
	int status = question_split(invocation, invocation->arguments.items[0], &peers);

	report->names_peers = report->is_list = peers.count > 1;
	for (size_t i = 0; !status && i < peers.count; i++)
		status = ask_peer(report, &peers.items[i]);
	free(peers.items);
	if (status)
		return status;
	status = output_answers(
		invocation,
		ROWS(&route_columns, report->rows, .hidden = report->names_peers ? NULL : "peer"),
		&report->left_out, &report->why);
	for (size_t at = 0; !invocation->json && at < notes->length;
	     at += strlen(notes->data + at) + 1)
		complain("%s", notes->data + at);
	return status;
}

static int run(struct invocation *invocation)
{
	struct source *source = &invocation->source;
	struct route_report report = { .invocation = invocation };
	int status = source_load(source, SOURCE_MAP);

	if (status)
		return status;
	if (!source->is_here && !(source->map.header->flags & SNAPSHOT_REPLAY))
		return fail(STATUS_NO_MAP,
			    "the daemon of %s serves another network namespace, whose routes "
			    "cannot be seen from here. Ask its socket, or use --direct.",
			    runtime_dir_of(source->directory));

	const int err = rtnl_open(&report.rtnl);

	if (err)
		return fail(STATUS_NO_MAP, "cannot open rtnetlink: %s", strerror(-err));
	status = ask(&report);
	rtnl_close(&report.rtnl);
	buffer_free(&report.notes);
	free(report.rows.items);
	free(report.left_out.items);
	return status;
}

static const struct command_option options[] = {
	OPTION("--from", "ADDR", "with this source address bound", .offer.fields = "address"),
	OPTION("--all", NULL, "every port that can reach the peer"),
	{ 0 },
};

const struct command command_route = {
	.name = "route",
	.arguments = "PEER[,...]",
	.summary = "Print the local address, port and GID index that reach a peer.",
	.options = options,
	.columns = &route_columns,
	.others.names = OFFER_HOSTS,
	.run = run,
	.min_arguments = 1,
	.max_arguments = 1,
	.takes = TAKES_ANSWER_OPTIONS,
	.refuses = "--replay",
	.because = "only the running kernel can look up a route",
};
