/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * `rdma-mapctl mcast`, which describes the path to a multicast group, or sends or receives on it.
 */
#include <inttypes.h>
#include <stdio.h>

#include "ctl/common/command.h"
#include "ctl/common/spelling.h"
#include "probe/mcast.h"
#include "query/fields.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"

#define DEFAULT_COUNT 1000
#define DEFAULT_SIZE 64
#define DEFAULT_RATE 1000
#define DEFAULT_TIMEOUT (10 * SECOND)

enum mcast_form {
	SHOW = 1 << 0,
	SEND = 1 << 1,
	RECEIVE = 1 << 2
};

/* The output goes to @json with --json, and otherwise to @text. */
struct mcast_output {
	struct buffer *text;
	struct json_writer *json; /* or NULL */
};

static int read_form(const struct invocation *invocation, enum mcast_form *form)
{
	const char *word = invocation->arguments.items[0];

	*form = strcmp(word, "send") == 0 ? SEND : SHOW;
	if (strcmp(word, "recv") == 0)
		*form = RECEIVE;
	if (*form == SHOW && invocation->arguments.count > 1)
		return fail(STATUS_BAD_INPUT,
			    "mcast takes GROUP, send GROUP or recv GROUP, not \"%s %s\".%s", word,
			    invocation->arguments.items[1],
			    SPELLING_HINT(strcmp(word, "receive") ? word : "recv", " send recv"));
	if (*form != SHOW && invocation->arguments.count == 1)
		return fail(STATUS_BAD_INPUT, "mcast %s needs a group, such as 239.1.2.3", word);
	return STATUS_OK;
}

static int check_options(const struct invocation *invocation, enum mcast_form form)
{
	static const struct {
		const char *name;
		uint32_t forms;
		const char *owner;
	} owners[] = { { "--count", SEND | RECEIVE, "send and recv" },
		       { "--size", SEND, "send" },
		       { "--rate", SEND, "send" },
		       { "--timeout", RECEIVE, "recv" } };

	for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
		if (option_value(invocation, owners[i].name) && !(owners[i].forms & form))
			return fail(STATUS_BAD_INPUT, "%s is only for mcast %s", owners[i].name,
				    owners[i].owner);
	return STATUS_OK;
}

static int read_options(const struct invocation *invocation, enum mcast_form form,
			struct mcast_test *test)
{
	*test = (struct mcast_test){ .count = form == SEND ? DEFAULT_COUNT : 0,
				     .size = DEFAULT_SIZE,
				     .rate = DEFAULT_RATE,
				     .timeout = DEFAULT_TIMEOUT };
	if (check_options(invocation, form) ||
	    option_number(invocation, "--count", 1, MCAST_MAX_COUNT, &test->count) ||
	    option_number(invocation, "--size", MCAST_HEADER_SIZE, INT32_MAX, &test->size) ||
	    option_number(invocation, "--rate", 0, SECOND, &test->rate) ||
	    option_seconds(invocation, "--timeout", &test->timeout))
		return STATUS_BAD_INPUT;
	return STATUS_OK;
}

static int load_map(struct invocation *invocation, enum mcast_form form)
{
	struct source *source = &invocation->source;
	const int status = source_load(source, SOURCE_HOST);

	if (status)
		return status;

	const bool recorded = source->map.header->flags & SNAPSHOT_REPLAY;

	if (!source->is_here && !recorded)
		return fail(STATUS_NO_MAP,
			    "the daemon of %s serves another network namespace, whose netdevs "
			    "cannot be used from here. Run this there, or use --direct.",
			    runtime_dir_of(source->directory));
	if (recorded && form != SHOW)
		return fail(STATUS_BAD_INPUT, "a recorded host cannot send or receive. "
					      "Run this on the host itself.");
	if (recorded && !option_value(invocation, "--from"))
		return fail(STATUS_BAD_INPUT, "a recording has no routes to choose the source. "
					      "Name it with --from ADDR.");
	return STATUS_OK;
}

static const char *protocol_name(uint16_t protocol)
{
	if (!protocol)
		return "";
	return protocol == RDMAMAP_ETH_8021AD ? "802.1ad" : "802.1Q";
}

static void add_tags(struct json_writer *json, const struct mcast_path *path,
		     const struct mcast_facts *facts)
{
	json_begin_array(json, "tags");
	for (uint32_t i = 0; i < facts->tag_count; i++) {
		const struct rdmamap_eth_tag tag = mcast_tag(path, i);

		json_begin_object(json, NULL);
		json_add_number(json, "id", tag.id);
		json_add_optional_text(json, "protocol", protocol_name(tag.protocol));
		json_add_optional_number(json, "priority", tag.protocol ? tag.priority : -1);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_why(struct json_writer *json, const char *key, const struct rdmamap_why *why)
{
	if (!why->reason[0]) {
		json_add_null(json, key);
		return;
	}
	json_begin_object(json, key);
	why_write_json(json, why);
	json_end_object(json);
}

static void add_facts(struct json_writer *json, const struct mcast_path *path,
		      const struct mcast_facts *facts)
{
	const struct rdmamap_answer *answer = &path->found.answer;

	json_add_text(json, "group", IP_TEXT(&path->group));
	json_add_text(json, "address", answer->address);
	json_add_text(json, "netdev", answer->netdev);
	json_add_optional_text(json, "mac", answer->mac);
	json_add_optional_text(json, "device", answer->device);
	json_add_optional_number(json, "port", answer->port);
	json_add_optional_text(json, "transport", rdmamap_transport_name(answer->transport));
	json_add_optional_text(json, "gid_type", rdmamap_gid_type_name(answer->gid_type));
	json_add_optional_number(json, "gid_index", answer->gid_index);
	json_add_optional_text(json, "group_mac", facts->group_mac);
	json_add_optional_text(json, "group_gid", facts->group_gid);
	add_tags(json, path, facts);
	json_add_optional_number(json, "max_frame_payload", path->found.path.max_frame_payload);
	json_add_optional_number(json, "max_ud_payload", path->found.path.max_ud_payload);
	add_why(json, "no_frame", &path->found.why);
	add_why(json, "no_ud", &facts->no_ud);
	json_begin_object(json, "raw_qp");
	json_add_optional_bool(json, "device", facts->raw.device);
	json_add_optional_bool(json, "user", facts->raw.user);
	json_add_optional_text(json, "message", facts->raw.message);
	json_end_object(json);
}

#define line(out, label, format, ...) buffer_printf(out, "%-15s" format "\n", label, __VA_ARGS__)

static void print_tags(struct buffer *out, const struct mcast_path *path,
		       const struct mcast_facts *facts)
{
	if (facts->tag_count == 0)
		line(out, "VLAN", "%s", facts->has_frame ? "none" : "-");
	for (uint32_t i = 0; i < facts->tag_count; i++) {
		const struct rdmamap_eth_tag tag = mcast_tag(path, i);
		const char *label = i ? "inner VLAN" : "VLAN";

		if (tag.protocol)
			line(out, label, "%u (%s, priority %u)", tag.id,
			     protocol_name(tag.protocol), tag.priority);
		else
			line(out, label, "%u", tag.id);
	}
}

static void print_limit(struct buffer *out, const char *label, int32_t limit,
			const struct rdmamap_why *why)
{
	if (why->reason[0])
		line(out, label, "none: %s", why->message);
	else
		line(out, label, "%d bytes", limit);
}

static const char *verdict_name(int32_t verdict)
{
	if (verdict < 0)
		return "unknown";
	return verdict ? "yes" : "no";
}

static void print_facts(struct buffer *out, const struct mcast_path *path,
			const struct mcast_facts *facts)
{
	const struct rdmamap_answer *answer = &path->found.answer;
	const struct mcast_raw *raw = &facts->raw;

	line(out, "group", "%s", IP_TEXT(&path->group));
	line(out, "from", "%s on %s (%s)", answer->address, TEXT_SHOWN(answer->netdev),
	     text_or_dash(answer->mac));
	if (answer->device[0])
		line(out, "device", "%s port %d (%s)", TEXT_SHOWN(answer->device), answer->port,
		     answer_type_name(answer));
	else
		line(out, "device", "%s", "-");
	line(out, "group MAC", "%s", text_or_dash(facts->group_mac));
	line(out, "group GID", "%s", text_or_dash(facts->group_gid));
	print_tags(out, path, facts);
	print_limit(out, "frame payload", path->found.path.max_frame_payload, &path->found.why);
	print_limit(out, "UD payload", path->found.path.max_ud_payload, &facts->no_ud);
	line(out, "raw packet QP", "device: %s, this user: %s. %s", verdict_name(raw->device),
	     verdict_name(raw->user), raw->message);
}

static void show(const struct mcast_output *out, const struct mcast_path *path)
{
	struct mcast_facts facts;

	mcast_describe(path, &facts);
	if (out->json)
		add_facts(out->json, path, &facts);
	else
		print_facts(out->text, path, &facts);
}

static void add_totals(struct json_writer *json, int64_t sent, int64_t received, int64_t lost)
{
	json_add_number(json, "sent", sent);
	json_add_number(json, "received", received);
	json_add_number(json, "lost", lost);
}

static void add_counts(struct json_writer *json, const struct mcast_counts *counts, int64_t lost)
{
	add_totals(json, counts->sent, counts->received, lost);
	json_add_number(json, "duplicates", counts->duplicates);
	json_add_number(json, "foreign", counts->foreign);
	json_begin_array(json, "senders");
	for (size_t i = 0; i < counts->sender_count; i++) {
		const struct mcast_sender *sender = &counts->senders[i];

		json_begin_object(json, NULL);
		json_add_text(json, "address", IP_TEXT(&sender->first.address));
		add_totals(json, sender->first.count, sender->received,
			   sender->first.count - sender->received);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_counts(struct buffer *out, const struct mcast_counts *counts, int64_t lost)
{
	for (size_t i = 0; i < counts->sender_count; i++) {
		const struct mcast_sender *sender = &counts->senders[i];

		buffer_printf(out, "from %s: sent %u, received %u, lost %u\n",
			      IP_TEXT(&sender->first.address), sender->first.count,
			      sender->received, sender->first.count - sender->received);
	}
	buffer_printf(out,
		      "sent %" PRId64 ", received %" PRId64 ", lost %" PRId64
		      ", duplicates %" PRId64 ", foreign %" PRId64 "\n",
		      counts->sent, counts->received, lost, counts->duplicates, counts->foreign);
}

static void add_result(struct json_writer *json, enum mcast_form form,
		       const struct mcast_path *path, const struct mcast_result *result)
{
	const struct rdmamap_answer *answer = &path->found.answer;

	json_add_text(json, "group", IP_TEXT(&path->group));
	json_add_text(json, "address", answer->address);
	json_add_text(json, "device", answer->device);
	json_add_number(json, "port", answer->port);
	json_add_text(json, "group_gid", GID_TEXT(result->group_gid));
	if (form == SEND)
		json_add_number(json, "sent", result->sent);
	else
		add_counts(json, &result->counts, result->lost);
}

static void announce_join(const struct mcast_path *path)
{
	fprintf(stderr, "Joined %s on %s port %d.\n", IP_TEXT(&path->group),
		TEXT_SHOWN(path->found.answer.device), path->found.answer.port);
}

/* A test that has joined prints its counts, even if it is interrupted or fails. */
static int run_test(const struct mcast_output *out, enum mcast_form form, struct mcast_test *test,
		    struct rdmamap_why *why)
{
	struct mcast_result result = { 0 };

	test->on_join = announce_join;
	test->stop_fd = signals_open();
	if (test->stop_fd < 0)
		return why_fail(why, STATUS_NO_ANSWER, REASON_CANNOT_JOIN,
				"Cannot watch for signals: %s.", strerror(errno));

	const int err =
		form == SEND ? mcast_send(test, &result, why) : mcast_receive(test, &result, why);

	if (result.has_joined && out->json)
		add_result(out->json, form, test->path, &result);
	else if (result.has_joined && form == SEND)
		buffer_printf(out->text, "sent %u\n", result.sent);
	else if (result.has_joined)
		print_counts(out->text, &result.counts, result.lost);
	mcast_counts_free(&result.counts);
	close(test->stop_fd);
	return err ? STATUS_NO_ANSWER : STATUS_OK;
}

/* Returns an exit status, and sets @why unless that is 0. */
static int act(const struct invocation *invocation, enum mcast_form form, struct mcast_test test,
	       const struct mcast_output *out, struct rdmamap_why *why)
{
	const struct source *source = &invocation->source;
	const char *group = invocation->arguments.items[invocation->arguments.count - 1];
	struct mcast_path path;
	const int err = mcast_find_path(&path, &source->map, &source->host, group,
					option_value(invocation, "--from"), why);

	if (err)
		return err == -EINVAL ? STATUS_BAD_INPUT : STATUS_NO_ANSWER;
	if (form == SHOW)
		show(out, &path);
	if (mcast_check_active(&path, &source->map, why))
		return STATUS_NO_ANSWER;
	if (form == SHOW)
		return STATUS_OK;
	if (mcast_check_ud(&path, why))
		return STATUS_NO_ANSWER;
	if (rdmamap_eth_check_payload(&path.found.path, RDMAMAP_ETH_UD_MESSAGE, (size_t)test.size,
				      why))
		return STATUS_BAD_INPUT;
	test.path = &path;
	return run_test(out, form, &test, why);
}

static int act_and_print(const struct invocation *invocation, enum mcast_form form,
			 const struct mcast_test *test)
{
	struct buffer text = { 0 };
	struct json_writer json = { .buffer = &text, .indent_depth = 1 };
	const struct mcast_output out = { &text, invocation->json ? &json : NULL };
	struct rdmamap_why why = { 0 };

	if (out.json)
		json_begin_object(&json, NULL);

	int status = act(invocation, form, *test, &out, &why);
	const bool as_json = out.json && status != STATUS_BAD_INPUT;

	if (as_json) {
		why_write_json(&json, &why);
		json_end_object(&json);
		buffer_add_text(&text, "\n");
	} else if (out.json) {
		buffer_clear(&text);
	}
	status = print_buffer(&text, status);
	if (why.reason[0] && !as_json)
		complain("%s (%s)", why.message, why.reason);
	return status;
}

static int run(struct invocation *invocation)
{
	struct mcast_test test;
	enum mcast_form form;
	int status = read_form(invocation, &form);

	if (!status)
		status = read_options(invocation, form, &test);
	if (!status)
		status = load_map(invocation, form);
	return status ? status : act_and_print(invocation, form, &test);
}

static const struct command_option options[] = {
	OPTION("--from", "ADDR", "the local address (by default, that of the route to the group)",
	       .offer.fields = "address"),
	OPTION("--count", "N", "send: N messages (1000); recv: stop after N"),
	OPTION("--size", "BYTES", "send: the size of each message (64)"),
	OPTION("--rate", "N", "send: N messages a second (1000); 0 for no limit"),
	OPTION("--timeout", "S", "recv: stop after S seconds of silence (10)"),
	{ 0 },
};

const struct command command_mcast = {
	.name = "mcast",
	.arguments = "[send|recv] GROUP",
	.summary = "Show a multicast group's MAC, GID and VLAN, or test the fabric with it.",
	.options = options,
	.first.words = " send recv",
	.run = run,
	.min_arguments = 1,
	.max_arguments = 2,
	.takes = TAKES_JSON,
};
