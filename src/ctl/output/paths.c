/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints the results of ping: as a report for people, as the fields that -o names, or as JSON. */
#include "ctl/output/paths.h"

#include "query/fields.h"
#include "snapshot/answer.h"
#include "util/text.h"

#define FORMAT_VERSION 1
#define MOST_PEERS_NAMED 8

enum path_field {
	PATH_GATEWAY,
	PATH_NEXT_HOP_MAC,
	PATH_LOCAL,
	PATH_PEER,
	PATH_PEER_NAME,
	PATH_PEER_DEVICE,
	PATH_PEER_PORT,
	PATH_STEPS,
	PATH_RESULT = PATH_STEPS + STEP_COUNT,
	PATH_FAILED_STEP,
	PATH_CAUSE,
	PATH_ADVICE,
	PATH_FULL_SIZE = PATH_ADVICE + ADVICE_PARTS,
	PATH_PASSING_SIZE,
	PATH_MTU_ONE_WAY,
	PATH_TCLASS,
	PATH_SL,
	PATH_FLOWS,
	PATH_FLOWS_LOST,
	PATH_FLOWS_ONE_WAY,
	PATH_LAST_HOP,
	PATH_SENT,
	PATH_RECEIVED,
	PATH_RTT,
	PATH_RTT_MIN,
	PATH_RTT_MAX,
	PATH_BANDWIDTH,
	PATH_BANDWIDTH_MIN,
	PATH_BANDWIDTH_USUAL,
	PATH_BANDWIDTH_BREAKS,
	PATH_LINK,
	PATH_SOFTWARE,
	SHOWN_PEER,
	SHOWN_SOURCE,
	SHOWN_PORT,
	SHOWN_RTT,
	SHOWN_STEPS,
	PATH_FIELDS = SHOWN_STEPS + STEP_COUNT
};

static const struct column path_fields[PATH_FIELDS + 1] = {
	[PATH_GATEWAY] = { .name = "gateway" },
	[PATH_NEXT_HOP_MAC] = { .name = "next_hop_mac" },
	[PATH_LOCAL] = { .name = "local", .type = COLUMN_FLAG },
	[PATH_PEER] = { .name = "peer", .only = IN_FIELDS | IN_JSON },
	[PATH_PEER_NAME] = { .name = "peer_name" },
	[PATH_PEER_DEVICE] = { .name = "peer_device" },
	[PATH_PEER_PORT] = { .name = "peer_port", .type = COLUMN_NUMBER },
	[PATH_STEPS + STEP_ROUTE] = { .name = "route_step" },
	[PATH_STEPS + STEP_NEIGHBOUR] = { .name = "neighbour_step" },
	[PATH_STEPS + STEP_FLOWS] = { .name = "flows_step" },
	[PATH_STEPS + STEP_MTU] = { .name = "mtu_step" },
	[PATH_STEPS + STEP_RDMA] = { .name = "rdma_step" },
	[PATH_STEPS + STEP_DATA] = { .name = "data_step" },
	[PATH_STEPS + STEP_BANDWIDTH] = { .name = "bandwidth_step" },
	[PATH_RESULT] = { .name = "result" },
	[PATH_FAILED_STEP] = { .name = "failed_step" },
	[PATH_CAUSE] = { .name = "cause" },
	[PATH_ADVICE + ADVICE_MESSAGE] = { .name = "message" },
	[PATH_ADVICE + ADVICE_HERE] = { .name = "check_here" },
	[PATH_ADVICE + ADVICE_THERE] = { .name = "check_there" },
	[PATH_FULL_SIZE] = { .name = "full_size", .type = COLUMN_NUMBER },
	[PATH_PASSING_SIZE] = { .name = "passing_size", .type = COLUMN_NUMBER },
	[PATH_MTU_ONE_WAY] = { .name = "mtu_one_way", .type = COLUMN_FLAG },
	[PATH_TCLASS] = { .name = "tclass", .type = COLUMN_NUMBER },
	[PATH_SL] = { .name = "sl", .type = COLUMN_NUMBER },
	[PATH_FLOWS] = { .name = "flows", .type = COLUMN_NUMBER, .only = IN_FIELDS | IN_JSON },
	[PATH_FLOWS_LOST] = { .name = "flows_lost", .type = COLUMN_NUMBER },
	[PATH_FLOWS_ONE_WAY] = { .name = "flows_one_way", .type = COLUMN_FLAG },
	[PATH_LAST_HOP] = { .name = "last_hop" },
	[PATH_SENT] = { .name = "sent", .type = COLUMN_NUMBER },
	[PATH_RECEIVED] = { .name = "received", .type = COLUMN_NUMBER },
	[PATH_RTT] = { .name = "rtt_us", .type = COLUMN_NUMBER },
	[PATH_RTT_MIN] = { .name = "rtt_min_us", .type = COLUMN_NUMBER },
	[PATH_RTT_MAX] = { .name = "rtt_max_us", .type = COLUMN_NUMBER },
	[PATH_BANDWIDTH] = { .name = "bandwidth_mbps", .type = COLUMN_NUMBER },
	[PATH_BANDWIDTH_MIN] = { .name = "bandwidth_min_mbps", .type = COLUMN_NUMBER },
	[PATH_BANDWIDTH_USUAL] = { .name = "bandwidth_usual_mbps", .type = COLUMN_NUMBER },
	[PATH_BANDWIDTH_BREAKS] = { .name = "bandwidth_breaks", .type = COLUMN_NUMBER },
	[PATH_LINK] = { .name = "link_mbps", .type = COLUMN_NUMBER },
	[PATH_SOFTWARE] = { .name = "software", .type = COLUMN_FLAG },
	[SHOWN_PEER] = { .name = "peer", .only = IN_TABLE },
	[SHOWN_SOURCE] = { .name = "source", .only = IN_TABLE },
	[SHOWN_PORT] = { .name = "port", .only = IN_TABLE },
	[SHOWN_RTT] = { .name = "rtt", .only = IN_TABLE },
	[SHOWN_STEPS + STEP_ROUTE] = { .name = "route", .only = IN_TABLE },
	[SHOWN_STEPS + STEP_NEIGHBOUR] = { .name = "neighbour", .only = IN_TABLE },
	[SHOWN_STEPS + STEP_FLOWS] = { .name = "flows", .only = IN_TABLE },
	[SHOWN_STEPS + STEP_MTU] = { .name = "mtu", .only = IN_TABLE },
	[SHOWN_STEPS + STEP_RDMA] = { .name = "rdma", .only = IN_TABLE },
	[SHOWN_STEPS + STEP_DATA] = { .name = "data", .only = IN_TABLE },
	[SHOWN_STEPS + STEP_BANDWIDTH] = { .name = "bandwidth", .only = IN_TABLE },
};

/* Returns a negative number if the field does not apply. */
static int64_t number_of(const struct ping_result *result, size_t field)
{
	const struct ping_evidence *seen = &result->path->seen;
	const int32_t passing = ping_passing_size(result);
	const int32_t flows = seen->flows.arrived + seen->flows.lost;
	const bool is_measured = seen->bandwidth == BANDWIDTH_MEASURED;

	switch (field) {
	case PATH_PEER_PORT:
		return result->path->peer.port;
	case PATH_FULL_SIZE:
		return seen->sizes.full ? seen->sizes.full : -1;
	case PATH_PASSING_SIZE:
		return passing ? passing : -1;
	case PATH_TCLASS:
		return result->path->tclass;
	case PATH_SL:
		return result->path->service_level;
	case PATH_FLOWS:
		return flows ? flows : -1;
	case PATH_FLOWS_LOST:
		return flows ? seen->flows.lost : -1;
	case PATH_BANDWIDTH:
		return is_measured ? seen->speed.best_mbps : -1;
	case PATH_BANDWIDTH_MIN:
		return is_measured ? seen->speed.worst_mbps : -1;
	case PATH_BANDWIDTH_USUAL:
		return seen->speed.usual_mbps ? seen->speed.usual_mbps : -1;
	case PATH_BANDWIDTH_BREAKS:
		return seen->bandwidth == BANDWIDTH_NOT_WANTED ? -1 : seen->breaks;
	case PATH_LINK:
		return is_measured && seen->speed.link_mbps ? seen->speed.link_mbps : -1;
	case PATH_SENT:
		return seen->sent;
	case PATH_RECEIVED:
		return seen->received;
	case PATH_RTT:
		return seen->received ? seen->rtt_sum / seen->received / MICROSECOND : -1;
	default:
		return seen->received ? (field == PATH_RTT_MIN ? seen->rtt_min : seen->rtt_max) /
						MICROSECOND
				      : -1;
	}
}

static const char *text_of(const struct ping_result *result, size_t field)
{
	static const char *const results[] = {
		[OUTCOME_OK] = "passed", [OUTCOME_UNKNOWN] = "unproved", [OUTCOME_FAILED] = "failed"
	};
	const struct ping_path *path = result->path;

	switch (field) {
	case PATH_GATEWAY:
		return path->rail.hop.gateway;
	case PATH_NEXT_HOP_MAC:
		return path->rail.hop.next_hop_mac;
	case PATH_LOCAL:
		return path->rail.hop.local ? "true" : "false";
	case PATH_PEER:
		return path->address.family ? path->peer.text : "";
	case PATH_MTU_ONE_WAY:
		return ping_mtu_is_one_way(result) ? "true" : "false";
	case PATH_FLOWS_ONE_WAY:
		return ping_flows_are_one_way(result) ? "true" : "false";
	case PATH_SOFTWARE:
		return path->seen.speed.is_software ? "true" : "false";
	case PATH_RESULT:
		return results[result->verdict.outcome];
	case PATH_PEER_NAME:
		return path->peer.name;
	case PATH_PEER_DEVICE:
		return path->peer.device;
	case PATH_FAILED_STEP:
		return ping_step_name(result->verdict.failed);
	case PATH_CAUSE:
		return ping_cause_name(result);
	default:
		return ping_outcome_name(result->verdict.steps[field - PATH_STEPS]);
	}
}

static double milliseconds(int64_t time)
{
	return (double)time / MILLISECOND;
}

static void fill_time(struct buffer *text, const struct ping_evidence *seen)
{
	if (seen->received)
		buffer_printf(text, "%.3f ms", milliseconds(seen->rtt_sum / seen->received));
	if (seen->received && seen->sent > 1)
		buffer_printf(text, " (%.3f to %.3f; %d of %d)", milliseconds(seen->rtt_min),
			      milliseconds(seen->rtt_max), seen->received, seen->sent);
}

static void fill_outcome(struct cell *cell, enum ping_outcome outcome)
{
	static const enum colour colours[] = { [OUTCOME_SKIPPED] = COLOUR_DIM,
					       [OUTCOME_OK] = COLOUR_GREEN,
					       [OUTCOME_UNKNOWN] = COLOUR_YELLOW,
					       [OUTCOME_FAILED] = COLOUR_RED };

	cell->colour = colours[outcome];
	if (outcome != OUTCOME_SKIPPED)
		buffer_add_text(&cell->text, ping_outcome_name(outcome));
}

static void fill_bandwidth(struct cell *cell, const struct ping_result *result)
{
	const struct ping_evidence *seen = &result->path->seen;

	fill_outcome(cell, result->verdict.steps[STEP_BANDWIDTH]);
	if (seen->bandwidth != BANDWIDTH_MEASURED)
		return;
	buffer_clear(&cell->text);
	speed_write(&cell->text, seen->speed.best_mbps);
	if (seen->speed.link_mbps) {
		buffer_add_text(&cell->text, " of ");
		speed_write(&cell->text, seen->speed.link_mbps);
	}
	if (speed_is_slow(&seen->speed))
		buffer_add_text(&cell->text, " (slow)");
	if (!seen->speed.least_mbps)
		cell->colour = COLOUR_NONE;
}

static void fill_shown(struct cell *cell, const struct ping_result *result)
{
	const struct rdmamap_answer *rail = &result->path->rail.answer;
	const struct ping_peer *peer = &result->path->peer;

	switch (cell->column) {
	case SHOWN_PEER:
		buffer_add_text(&cell->text, peer->text);
		if (peer->name[0] && strcmp(peer->name, peer->text) != 0)
			buffer_printf(&cell->text, " (%s)", peer->name);
		break;
	case SHOWN_SOURCE:
		buffer_add_text(&cell->text, rail->address);
		break;
	case SHOWN_PORT:
		if (rail->device[0])
			buffer_printf(&cell->text, "%s:%d", rail->device, rail->port);
		break;
	case SHOWN_RTT:
		fill_time(&cell->text, &result->path->seen);
		break;
	case SHOWN_STEPS + STEP_BANDWIDTH:
		fill_bandwidth(cell, result);
		break;
	default:
		fill_outcome(cell, result->verdict.steps[cell->column - SHOWN_STEPS]);
	}
}

static void fill_path(struct cell *cell)
{
	const struct ping_result *result = cell->row;
	const size_t field = cell->column;

	if (field >= SHOWN_PEER)
		fill_shown(cell, result);
	else if (field >= PATH_ADVICE && field < PATH_ADVICE + ADVICE_PARTS)
		ping_advise(&cell->text, result, cell->context,
			    (enum ping_advice_part)(field - PATH_ADVICE));
	else if (field == PATH_LAST_HOP)
		buffer_add_text(&cell->text, IP_TEXT(ping_last_hop(result)));
	else if (path_fields[field].type == COLUMN_NUMBER)
		cell_number(cell, number_of(result, field));
	else
		buffer_add_text(&cell->text, text_of(result, field));
}

static const struct rdmamap_answer *rail_of(const void *row)
{
	return &((const struct ping_result *)row)->path->rail.answer;
}

const struct description path_columns = {
	.columns = path_fields,
	.table = "peer,source,port,gid_index,route,neighbour,flows,mtu,rdma,data,rtt,bandwidth",
	.fill = fill_path,
	.answer_of = rail_of,
};

void paths_write_rows(struct buffer *out, const struct ping_run *run, const char *names)
{
	const char *hidden = run->settings.measures_bandwidth ? NULL : "bandwidth";

	writer_text(out,
		    ROWS(&path_columns, run->results, .context = &run->settings, .hidden = hidden),
		    names);
}

/* Lists this host's addresses. With them, compare finds the port behind another host's peer. */
static void write_rails(struct json_writer *json, const struct snapshot *map)
{
	const struct lookup mapped = { .filter.flags = RDMAMAP_ANY_STATE };

	json_begin_array(json, "rails");
	LOOKUP_FOR_EACH(answer, map, &mapped) {
		const struct lookup same = { .address = answer_address(answer),
					     .filter = { .flags = RDMAMAP_ANY_STATE,
							 .device = answer->device,
							 .port = answer->port } };

		if (!answer_is_routable(answer) || lookup_best(map, &same) != answer)
			continue;
		json_begin_object(json, NULL);
		json_add_text(json, "address", answer->address);
		json_add_number(json, "prefix_len", answer->prefix_len);
		json_add_text(json, "netdev", answer->netdev);
		json_add_text(json, "device", answer->device);
		json_add_number(json, "port", answer->port);
		json_add_text(json, "state", rdmamap_state_name(answer->state));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_path(struct json_writer *json, const struct ping_run *run, size_t row)
{
	const struct ping_result *result = &run->results.items[row];

	json_begin_object(json, NULL);
	writer_members(json, ROWS(&path_columns, run->results, .context = &run->settings), row);
	json_begin_object(json, "counters");
	if (result->counters)
		ARRAY_FOR_EACH(counter, *result->counters)
			json_add_number(json, counter->name, (int64_t)counter->value);
	json_end_object(json);
	json_end_object(json);
}

void paths_write_json(struct buffer *out, const struct snapshot *map, const char *hostname,
		      const struct ping_run *run, const char *left_out)
{
	struct json_writer json = json_begin_document(out);

	json_add_number(&json, "ping", FORMAT_VERSION);
	json_add_text(&json, "hostname", hostname);
	write_rails(&json, map);
	json_begin_array(&json, "paths");
	for (size_t row = 0; row < run->results.count; row++)
		write_path(&json, run, row);
	json_end_array(&json);
	json_add_number(&json, "unfinished", (int64_t)run->unfinished);
	writer_lines_json(&json, "left_out", left_out);
	json_end_document(&json);
}

static bool fail_alike(const struct ping_result *a, const struct ping_result *b)
{
	return a->verdict.failed == b->verdict.failed &&
	       strcmp(a->path->rail.answer.address, b->path->rail.answer.address) == 0 &&
	       strcmp(ping_cause_name(a), ping_cause_name(b)) == 0 &&
	       ping_passing_size(a) == ping_passing_size(b) && a->path->tclass == b->path->tclass &&
	       a->verdict.steps[STEP_FLOWS] == b->verdict.steps[STEP_FLOWS] &&
	       ip_equal(ping_last_hop(a), ping_last_hop(b));
}

static bool is_first_of_its_kind(const struct ping_run *run, const struct ping_result *result)
{
	for (const struct ping_result *earlier = result; earlier-- > run->results.items;)
		if (fail_alike(earlier, result))
			return false;
	return true;
}

/* Writes @text as a paragraph, unless it is empty, and then clears it. */
static void write_paragraph(struct buffer *out, const char *head, struct buffer *text)
{
	if (text->length)
		writer_paragraph(out, head, buffer_text(text));
	out->failed |= text->failed;
	buffer_clear(text);
}

/* Names the later peers that fail in the same way as @first. */
static void name_alike(struct buffer *text, const struct ping_run *run,
		       const struct ping_result *first)
{
	size_t count = 0;

	ARRAY_FOR_EACH(other, run->results)
		if (other > first && fail_alike(first, other) && count++ < MOST_PEERS_NAMED)
			buffer_add_text(buffer_next_item(text, ", "), other->path->peer.text);
	if (count > MOST_PEERS_NAMED)
		buffer_printf(text, " and %zu more", count - MOST_PEERS_NAMED);
}

static void write_failure(struct buffer *out, const struct ping_run *run,
			  const struct ping_result *result)
{
	static const char *const heads[] = { [ADVICE_MESSAGE] = "  ",
					     [ADVICE_HERE] = "  Check here:  ",
					     [ADVICE_THERE] = "  Check there: " };
	const char *source = result->path->rail.answer.address;
	struct buffer text = { 0 };

	buffer_printf(out, "\n%s%s%s%s: %s failed (%s)%s\n", colour_code(COLOUR_RED),
		      TEXT_SHOWN(result->path->peer.text), *source ? " from " : "", source,
		      ping_step_name(result->verdict.failed), ping_cause_name(result),
		      colour_code(COLOUR_NONE));
	for (enum ping_advice_part part = 0; part < ADVICE_PARTS; part++) {
		ping_advise(&text, result, &run->settings, part);
		write_paragraph(out, heads[part], &text);
	}
	if (result->counters)
		ARRAY_FOR_EACH(counter, *result->counters)
			buffer_printf(buffer_next_item(&text, ", "), "%s +%ju", counter->name,
				      (uintmax_t)counter->value);
	write_paragraph(out, "  Counters:    ", &text);
	name_alike(&text, run, result);
	write_paragraph(out, "  Also fails:  ", &text);
	buffer_free(&text);
}

static bool server_is_missing(const struct ping_result *result)
{
	return result->verdict.outcome == OUTCOME_OK && result->path->seen.data == DATA_NO_SERVER;
}

static bool bandwidth_is_not_judged(const struct ping_result *result)
{
	const struct ping_evidence *seen = &result->path->seen;

	return seen->bandwidth == BANDWIDTH_MEASURED && !seen->speed.least_mbps;
}

static bool is_first_with_its_gap(const struct ping_run *run, const struct ping_result *result,
				  enum ping_step step)
{
	for (const struct ping_result *earlier = result; earlier-- > run->results.items;)
		if (ping_gap_of(earlier, step) &&
		    strcmp(ping_gap_of(earlier, step), ping_gap_of(result, step)) == 0)
			return false;
	return true;
}

/* Explains, once each, why paths are unproved. */
static void write_gaps(struct buffer *out, const struct ping_run *run)
{
	for (enum ping_step step = 0; step < STEP_COUNT; step++)
		ARRAY_FOR_EACH(result, run->results)
			if (ping_gap_of(result, step) && is_first_with_its_gap(run, result, step))
				writer_paragraph(out, "", ping_gap_of(result, step));
}

/* Explains, once each, what was not tested on the paths that did not fail. */
static void write_notes(struct buffer *out, const struct ping_run *run)
{
	static const struct {
		bool (*applies)(const struct ping_result *result);
		const char *text;
	} notes[] = {
		{ ping_mtu_is_one_way,
		  "The MTU was tested only towards the peer, because net.ipv4.ping_group_range "
		  "keeps this user from sending ICMP. Run ping from the other end too." },
		{ ping_flows_are_one_way,
		  "RoCE flows were traced only as far as the last router before the peer. From "
		  "there "
		  "on, and on the way back, the flows were small TCP packets. So a fault there is "
		  "missed if it drops only some RoCE flows, or only the large packets of some "
		  "flows. "
		  "A server on the peer tests that too." },
		{ bandwidth_is_not_judged,
		  "A bandwidth was not judged, because no other path is alike, and the link rate "
		  "is unknown or is that of a software device." },
		{ server_is_missing,
		  "To test RDMA WRITE and READ too, run rdma-mapctl ping --serve "
		  "on the peer." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
		ARRAY_FOR_EACH(result, run->results)
			if (result->verdict.failed == STEP_COUNT && notes[i].applies(result)) {
				writer_paragraph(out, "", notes[i].text);
				break;
			}
}

/* Returns the fastest measured path from the local port of @result. */
static const struct ping_result *best_of_port(const struct ping_run *run,
					      const struct ping_result *result)
{
	const struct ping_result *best = NULL;

	ARRAY_FOR_EACH(other, run->results)
		if (other->path->seen.bandwidth == BANDWIDTH_MEASURED &&
		    other->path->rail.hop.local == result->path->rail.hop.local &&
		    answer_same_port(rail_of(other), rail_of(result)) &&
		    (!best || other->path->seen.speed.best_mbps > best->path->seen.speed.best_mbps))
			best = other;
	return best ? best : result;
}

/*
 * Names the local port once if even its fastest path lags, and else the peer of a path that does.
 */
static void describe_lag(struct buffer *text, const struct ping_run *run,
			 const struct ping_result *result)
{
	const struct ping_result *best = best_of_port(run, result);
	const struct rdmamap_answer *rail = rail_of(result);
	const bool is_here = speed_lags(&best->path->seen.speed);

	if (is_here && best != result)
		return;
	if (is_here)
		buffer_printf(text, "%s:%d ", rail->device, rail->port);
	else
		buffer_printf(text, "From %s:%d, %s ", rail->device, rail->port,
			      result->path->peer.text);
	speed_write_lag(text, &result->path->seen.speed, is_here);
	buffer_add_text(text, ".");
}

/* Names what the measurements have shown about paths that did not fail for it. */
static void write_speed_notes(struct buffer *out, const struct ping_run *run)
{
	struct buffer text = { 0 };

	ARRAY_FOR_EACH(result, run->results) {
		if (speed_lags(&result->path->seen.speed))
			describe_lag(&text, run, result);
		write_paragraph(out, "", &text);
		if (result->path->seen.breaks == 1)
			buffer_printf(&text,
				      "The connection from %s to %s broke once under load, which "
				      "would end a job.",
				      rail_of(result)->address, result->path->peer.text);
		write_paragraph(out, "", &text);
	}
	buffer_free(&text);
}

void paths_write_report(struct buffer *out, const struct ping_run *run)
{
	const size_t count = run->results.count;

	if (!count)
		return;
	paths_write_rows(out, run, NULL);
	ARRAY_FOR_EACH(result, run->results)
		if (result->verdict.failed != STEP_COUNT && is_first_of_its_kind(run, result))
			write_failure(out, run, result);
	buffer_printf(out, "\n%zu of %zu path%s passed", count - run->failed - run->unproved, count,
		      plural(count));
	if (run->unproved)
		buffer_printf(out, ", and %zu could not be proved", run->unproved);
	buffer_add_text(out, ".\n");
	write_gaps(out, run);
	write_speed_notes(out, run);
	write_notes(out, run);
}
