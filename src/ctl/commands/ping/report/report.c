/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/report/report.h"

#include "ctl/commands/ping/report/advice.h"
#include "ctl/output/table.h"
#include "ctl/output/wrap.h"
#include "query/fields.h"
#include "snapshot/answer.h"
#include "util/clock.h"
#include "util/text.h"

#define MOST_PEERS_NAMED 8

static void add_peer(struct table *table, const struct ping_peer *peer)
{
	if (peer->name[0] && strcmp(peer->name, peer->text) != 0)
		table_add(table, COLOUR_NONE, "%s (%s)", peer->text, peer->name);
	else
		table_add(table, COLOUR_NONE, "%s", peer->text);
}

static double milliseconds(int64_t time)
{
	return (double)time / MILLISECOND;
}

static void add_time(struct table *table, const struct ping_evidence *seen)
{
	if (!seen->received)
		table_add(table, COLOUR_NONE, "-");
	else if (seen->sent == 1)
		table_add(table, COLOUR_NONE, "%.3f ms", milliseconds(seen->rtt_sum));
	else
		table_add(table, COLOUR_NONE, "%.3f ms (%.3f to %.3f; %d of %d)",
			  milliseconds(seen->rtt_sum / seen->received), milliseconds(seen->rtt_min),
			  milliseconds(seen->rtt_max), seen->received, seen->sent);
}

static void add_row(struct table *table, const struct ping_result *result)
{
	static const enum colour colours[] = { [OUTCOME_SKIPPED] = COLOUR_DIM,
					       [OUTCOME_OK] = COLOUR_GREEN,
					       [OUTCOME_UNKNOWN] = COLOUR_YELLOW,
					       [OUTCOME_FAILED] = COLOUR_RED };
	const struct rdmamap_answer *rail = &result->path->rail.answer;

	add_peer(table, &result->path->peer);
	table_add(table, COLOUR_NONE, "%s", text_or_dash(rail->address));
	if (rail->device[0])
		table_add(table, COLOUR_NONE, "%s:%d", rail->device, rail->port);
	else
		table_add(table, COLOUR_NONE, "-");
	table_add(table, COLOUR_NONE, "%s",
		  text_or_dash(FIELD_TEXT_OF(field_find("gid_index"), rail)));
	for (enum step step = 0; step < STEP_COUNT; step++) {
		const enum outcome outcome = result->diagnosis.steps[step];

		table_add(table, colours[outcome], "%s",
			  outcome == OUTCOME_SKIPPED ? "-" : outcome_name(outcome));
	}
	add_time(table, &result->path->seen);
}

static void write_table(struct buffer *out, const struct ping_results *results)
{
	struct table table;

	table_start(&table, "PEER SOURCE PORT GID-INDEX ROUTE NEIGHBOUR MTU RDMA DATA RTT");
	ARRAY_FOR_EACH(result, results->list)
		add_row(&table, result);
	table_finish(&table, out);
}

static const char *cause_of(const struct ping_result *result)
{
	return advice_cause_name(result->path, result->diagnosis.cause);
}

static bool fail_alike(const struct ping_result *a, const struct ping_result *b)
{
	return a->diagnosis.failed == b->diagnosis.failed &&
	       strcmp(a->path->rail.answer.address, b->path->rail.answer.address) == 0 &&
	       strcmp(cause_of(a), cause_of(b)) == 0 &&
	       advice_passing_size(a->path, a->diagnosis.cause) ==
		       advice_passing_size(b->path, b->diagnosis.cause);
}

static bool is_first_of_its_kind(const struct ping_results *results,
				 const struct ping_result *result)
{
	for (const struct ping_result *earlier = result; earlier-- > results->list.items;)
		if (fail_alike(earlier, result))
			return false;
	return true;
}

/* Writes @text, unless it is empty, and clears it. */
static void write_paragraph(struct buffer *out, const char *head, struct buffer *text)
{
	if (text->length)
		wrap_add_paragraph(out, head, buffer_text(text));
	out->failed |= text->failed;
	buffer_clear(text);
}

static void name_alike(struct buffer *text, const struct ping_results *results,
		       const struct ping_result *first)
{
	size_t count = 0;

	ARRAY_FOR_EACH(other, results->list)
		if (other > first && fail_alike(first, other) && count++ < MOST_PEERS_NAMED)
			buffer_add_text(buffer_next_item(text, ", "), other->path->peer.text);
	if (count > MOST_PEERS_NAMED)
		buffer_printf(text, " and %zu more", count - MOST_PEERS_NAMED);
}

static void write_failure(struct buffer *out, const struct ping_results *results,
			  const struct ping_result *result)
{
	static const char *const heads[] = { [ADVICE_MESSAGE] = "  ",
					     [ADVICE_HERE] = "  Check here:  ",
					     [ADVICE_THERE] = "  Check there: " };
	const char *source = result->path->rail.answer.address;
	struct buffer text = { 0 };

	buffer_printf(out, "\n%s%s%s%s: %s failed (%s)%s\n", colour_code(COLOUR_RED),
		      TEXT_SHOWN(result->path->peer.text), *source ? " from " : "", source,
		      step_name(result->diagnosis.failed), cause_of(result),
		      colour_code(COLOUR_NONE));
	for (enum advice_part part = 0; part < ADVICE_PARTS; part++) {
		advice_add(&text, result->path, results->settings, result->diagnosis.cause, part);
		write_paragraph(out, heads[part], &text);
	}
	if (result->counters)
		ARRAY_FOR_EACH(counter, *result->counters)
			buffer_printf(buffer_next_item(&text, ", "), "%s +%ju", counter->name,
				      (uintmax_t)counter->value);
	write_paragraph(out, "  Counters:    ", &text);
	name_alike(&text, results, result);
	write_paragraph(out, "  Likewise:    ", &text);
	buffer_free(&text);
}

static bool mtu_is_unknown(const struct ping_result *result)
{
	return result->diagnosis.steps[STEP_MTU] == OUTCOME_UNKNOWN;
}

static bool rdma_is_unknown(const struct ping_result *result)
{
	return result->diagnosis.steps[STEP_RDMA] == OUTCOME_UNKNOWN;
}

static bool data_is_unknown(const struct ping_result *result)
{
	return result->diagnosis.steps[STEP_DATA] == OUTCOME_UNKNOWN;
}

static bool server_is_missing(const struct ping_result *result)
{
	return result->path->seen.data == DATA_NO_SERVER;
}

/* What a path that passed has not shown. */
static void write_notes(struct buffer *out, const struct ping_results *results)
{
	static const struct {
		bool (*applies)(const struct ping_result *result);
		const char *text;
	} notes[] = {
		{ mtu_is_unknown,
		  "mtu is unknown where ICMP did not tell whether full packets arrive." },
		{ mtu_is_one_way,
		  "mtu was tested only towards the peer, since net.ipv4.ping_group_range keeps "
		  "this user from sending ICMP. Run ping from the other end too." },
		{ rdma_is_unknown,
		  "rdma is unknown on iWARP where only TCP answered, as it does on a "
		  "host with no RDMA device too." },
		{ data_is_unknown,
		  "data is unknown where ping --serve stayed busy, or its port gave no answer." },
		{ server_is_missing,
		  "To test RDMA WRITE and READ too, run rdma-mapctl ping --serve "
		  "on the peer." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
		ARRAY_FOR_EACH(result, results->list)
			if (result->diagnosis.failed == STEP_COUNT && notes[i].applies(result)) {
				wrap_add_paragraph(out, "", notes[i].text);
				break;
			}
}

void ping_write_report(struct buffer *out, const struct ping_results *results)
{
	const size_t count = results->list.count;

	if (!count)
		return;
	write_table(out, results);
	ARRAY_FOR_EACH(result, results->list)
		if (result->diagnosis.failed != STEP_COUNT && is_first_of_its_kind(results, result))
			write_failure(out, results, result);
	buffer_printf(out, "\n%zu of %zu path%s passed.\n", count - results->failed, count,
		      count == 1 ? "" : "s");
	write_notes(out, results);
}
