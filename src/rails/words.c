/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes the messages about a choice of rails, and the commands that a refusal offers. */
#include "rails/words.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/text.h"

#define MAX_PORTS_NAMED 8
#define SUBNET_PREFIX_BYTES 8

bool rails_refuse(struct rails *rails, enum reason reason, const char *format, ...)
{
	va_list arguments;

	if (rails->reason)
		return false;
	rails->reason = reason;
	TEXT_COPY(rails->why.reason, reason_name(reason));
	va_start(arguments, format);
	vsnprintf(rails->why.message, sizeof(rails->why.message), format, arguments);
	va_end(arguments);
	return true;
}

/* A list of port names. Only the first few are spelled out, and the rest are counted. */
struct names {
	struct buffer text;
	size_t count;
};

static void add_name(struct names *names, const struct rail_port *port)
{
	if (names->count++ < MAX_PORTS_NAMED)
		buffer_add_text(buffer_next_item(&names->text, ", "), port->name);
}

/* Appends the list to @out, and frees it. */
static void finish_names(struct buffer *out, struct names *names)
{
	buffer_add_text(out, buffer_text(&names->text));
	if (names->count > MAX_PORTS_NAMED)
		buffer_printf(out, " and %zu more", names->count - MAX_PORTS_NAMED);
	out->failed |= names->text.failed;
	buffer_free(&names->text);
}

size_t ports_count_role(const port_list *ports, enum port_role role)
{
	size_t count = 0;

	ARRAY_FOR_EACH(port, *ports)
		count += port->role == role;
	return count;
}

void ports_name_role(struct buffer *out, const port_list *ports, enum port_role role)
{
	struct names names = { 0 };

	ARRAY_FOR_EACH(port, *ports)
		if (port->role == role)
			add_name(&names, port);
	finish_names(out, &names);
}

static void describe_fabric(struct buffer *out, const struct rail_port *port,
			    const struct rdmamap_answer *answer)
{
	const int32_t family =
		port->kind == PORT_ROCE ? ip_from_gid(answer->gid_bytes).family : answer->family;
	uint8_t subnet[GID_BYTES] = { 0 };

	memcpy(subnet, answer->gid_bytes, SUBNET_PREFIX_BYTES);
	buffer_add_text(out, port_kind_name(port->kind));
	if (answer->gid_type == RDMAMAP_GID_ROCE_V1)
		buffer_add_text(out, " v1");
	if (!host_port_works_without_address(port->port))
		buffer_printf(out, " over %s", family == AF_INET ? "IPv4" : "IPv6");
	if (port->port->rate_mbps > 0)
		buffer_printf(out, " at %g Gb/s", port->port->rate_mbps / 1000.0);
	if (port->kind != PORT_IB)
		return;
	buffer_printf(out, ", subnet %s", GID_TEXT(subnet));
	if (port->port->sm_lid > 0)
		buffer_printf(out, ", subnet manager at LID %d", port->port->sm_lid);
	if (port->pkey)
		buffer_printf(out, ", partition 0x%04x", partition_of_entry(port->pkey));
}

/* The words that go before a phrase, which depend on how many ports it is about. */
enum phrase_opening {
	OPENING_NONE,
	OPENING_IS,
	OPENING_HAS,
};

static const char *const openings[][2] = {
	[OPENING_NONE] = { "", "" },
	[OPENING_IS] = { "it is ", "they are " },
	[OPENING_HAS] = { "it has ", "they have " },
};

/* Writes a phrase about @port, or nothing if the port is not worth a mention. */
typedef enum phrase_opening (*port_phrase)(struct buffer *out, const struct rails *rails,
					   const struct rail_port *port);

static enum phrase_opening phrase_fault(struct buffer *out, const struct rails *rails,
					const struct rail_port *port)
{
	(void)rails;
	if (port->role == ROLE_LOST)
		buffer_add_text(out, reason_name(port_fault_reason(port)));
	return OPENING_NONE;
}

static enum phrase_opening phrase_idle(struct buffer *out, const struct rail_port *port)
{
	const struct rdmamap_answer *answer = port->address ? port->address : port->best;

	if (host_port_lacks_roce(port->port)) {
		buffer_add_text(out, "RoCE is turned off");
		return OPENING_NONE;
	}
	if (!port->is_ours) {
		buffer_add_text(out, "no netdev or GID in this network namespace");
	} else if (answer_reason(answer) == REASON_NO_ADDRESS) {
		buffer_add_text(out, "no IP address");
	} else if (answer->state == RDMAMAP_STATE_UNUSABLE) {
		buffer_printf(out, "an address that RDMA cannot use (%s)", answer->reason);
	} else {
		buffer_printf(out, "not active (%s)", answer->reason);
		return OPENING_IS;
	}
	return OPENING_HAS;
}

static const char *blame_program(const struct rails_question *question,
				 const struct rail_port *port)
{
	return question->blame_program ? question->blame_program(question->context, port)
				       : "the job";
}

static enum phrase_opening phrase_cause(struct buffer *out, const struct rails *rails,
					const struct rail_port *port)
{
	const struct rails_question *question = rails->question;

	switch (port->role == ROLE_LOST ? OUT_NONE : port->cause) {
	case OUT_MANAGEMENT:
		if (!rails->is_declared && port->port == port->device->ports.items)
			buffer_add_text(out, "for management only");
		return OPENING_IS;
	case OUT_IDLE:
		return phrase_idle(out, port);
	case OUT_CLOSED:
		buffer_printf(out, "this process cannot open the device (%s)",
			      port->device->open_error);
		return OPENING_NONE;
	case OUT_LINK_LOCAL:
		buffer_add_text(out, "only a link-local GID");
		return OPENING_HAS;
	case OUT_TRANSPORT:
		buffer_printf(out, "%s cannot use %s", blame_program(question, port),
			      port_kind_name(port->kind));
		return OPENING_NONE;
	case OUT_NO_ADDRESS:
		buffer_printf(out, "no IP address, which %s needs", blame_program(question, port));
		return OPENING_HAS;
	case OUT_FILTER:
		if (port->role == ROLE_EXCLUDED)
			buffer_printf(out, "excluded by %s",
				      question->filters.includes ? "the filters" : "--exclude");
		return OPENING_IS;
	case OUT_INHERITED:
		if (port->role == ROLE_EXCLUDED)
			buffer_printf(out, "excluded by %s", port->excluded_by);
		return OPENING_IS;
	case OUT_HAS_PF:
		buffer_add_text(out, "a VF or SF is not used when its physical function is usable");
		return OPENING_NONE;
	case OUT_DEFAULT_ROUTE:
		buffer_add_text(out, "the default route, which marks the front-end network");
		return OPENING_HAS;
	case OUT_OTHER_NETWORK:
		buffer_add_text(out, "an address outside the rails' /8");
		return OPENING_HAS;
	case OUT_SMALLER_FABRIC:
		buffer_add_text(out, "on a smaller fabric (");
		describe_fabric(out, port->fabric, port->fabric->usable);
		buffer_add_text(out, ")");
		return OPENING_IS;
	default:
		return OPENING_NONE;
	}
}

/* The ports that share one phrase. */
struct remark {
	enum phrase_opening opening;
	struct buffer phrase;
	struct names names;
};

typedef ARRAY(struct remark) remark_list;

static struct remark *find_remark(remark_list *remarks, const char *phrase)
{
	ARRAY_FOR_EACH(remark, *remarks)
		if (strcmp(buffer_text(&remark->phrase), phrase) == 0)
			return remark;

	struct remark *added = ARRAY_ADD(*remarks);

	if (added)
		buffer_add_text(&added->phrase, phrase);
	return added;
}

/* Returns false if memory ran out. */
static bool collect_remarks(remark_list *remarks, const struct rails *rails, port_phrase say)
{
	struct buffer phrase = { 0 };
	bool failed = false;

	ARRAY_FOR_EACH(port, rails->ports) {
		buffer_clear(&phrase);

		const enum phrase_opening opening = say(&phrase, rails, port);
		struct remark *remark =
			phrase.length ? find_remark(remarks, buffer_text(&phrase)) : NULL;

		failed |= phrase.failed || (phrase.length && !remark);
		if (!remark)
			continue;
		remark->opening = opening;
		add_name(&remark->names, port);
	}
	buffer_free(&phrase);
	return !failed;
}

void rails_name_lost(struct buffer *out, const struct rails *rails)
{
	remark_list remarks = { 0 };

	out->failed |= !collect_remarks(&remarks, rails, phrase_fault);
	ARRAY_FOR_EACH(remark, remarks) {
		buffer_add_text(out, remark == remarks.items ? "" : "; ");
		finish_names(out, &remark->names);
		buffer_printf(out, " (%s)", buffer_text(&remark->phrase));
		buffer_free(&remark->phrase);
	}
	if (rails->missing.length)
		buffer_printf(out, "%s%s (%s)", remarks.count ? "; " : "",
			      buffer_text(&rails->missing), rails->first_missing.reason);
	free(remarks.items);
}

void rails_tell_left_out(struct rails *rails)
{
	remark_list remarks = { 0 };

	rails->failed |= !collect_remarks(&remarks, rails, phrase_cause);
	ARRAY_FOR_EACH(remark, remarks) {
		struct buffer names = { 0 };

		finish_names(&names, &remark->names);
		buffer_add_line(&rails->left_out, "Skipped %s, because %s%s.",
				TEXT_SHOWN(buffer_text(&names)),
				openings[remark->opening][remark->names.count > 1],
				buffer_text(&remark->phrase));
		buffer_free(&names);
		buffer_free(&remark->phrase);
	}
	free(remarks.items);
}

/* Adds a command that would give the job @ports ports. It drops an --expect that asks for more. */
static void add_choice(struct rails *rails, const char *prefix, const char *targets,
		       const char *options, size_t ports)
{
	const struct rails_question *question = rails->question;
	char expect[32] = "";

	if (question->expect && (size_t)question->expect <= ports)
		snprintf(expect, sizeof(expect), " --expect %d", question->expect);
	if (question->command.head)
		buffer_add_line(&rails->choices, "%s%s%s%s%s%s%s", prefix, question->command.head,
				targets, question->command.options, expect, options,
				question->command.tail);
}

void rails_offer(struct rails *rails, const char *prefix, const char *options)
{
	add_choice(rails, prefix, rails->question->command.targets, options,
		   rails->chosen.count ? rails->chosen.count : SIZE_MAX);
}

/* True if the port's answer is in a different partition from the one that the job would use. */
static bool has_other_partition(const struct rail_port *port)
{
	return port->pkey && port->answer->pkey_index > 0 &&
	       port->answer->pkey_index != port->pkey->index;
}

/*
 * A leading space keeps a name such as -x from being read as an option. Targets are trimmed later.
 */
void rails_add_target(struct buffer *command, const char *target)
{
	buffer_add_text(command, *target == '-' ? " ' '" : " ");
	buffer_add_word(command, target);
}

/* Prefers the port's name to its address, since the name also suits the other nodes of a job. */
static void write_target(struct buffer *out, const struct rail_port *port)
{
	const struct rdmamap_answer *answer = port->answer;
	char target[RDMAMAP_DEVICE_SIZE + RDMAMAP_ADDRESS_SIZE];

	if (!answer->address[0] || answer->ambiguous || has_other_partition(port) ||
	    (port->kind == PORT_IB ? answer->pkey_index <= 0
				   : answer == port->best && answer_is_routable(answer)))
		TEXT_COPY(target, port->name);
	else if (answer_is_routable(answer))
		TEXT_COPY(target, answer->address);
	else
		snprintf(target, sizeof(target), "%s%%%s", answer->address, answer->netdev);
	rails_add_target(out, target);
}

/*
 * True if --transport alone selects exactly this group. Unlike names, that option suits every node.
 */
static bool is_whole_transport(const struct rails *rails, const port_list *ports,
			       port_grouping together, const struct rail_port *first)
{
	ARRAY_FOR_EACH(port, *ports)
		if ((port->answer->transport == first->answer->transport) != together(port, first))
			return false;
	ARRAY_FOR_EACH(port, rails->ports)
		if (port->role == ROLE_LOST && port->port->transport == first->port->transport)
			return false;
	return !rails->question->targets.count && !rails->question->filters.transport;
}

static size_t offer_group(struct rails *rails, const port_list *ports, port_grouping together,
			  const struct rail_port *first)
{
	struct buffer targets = { 0 };
	bool needs_partition = false;
	size_t count = 0;

	ARRAY_FOR_EACH(port, *ports) {
		if (!together(port, first))
			continue;
		write_target(&targets, port);
		needs_partition |= has_other_partition(port);
		count++;
	}
	if (needs_partition && first->pkey)
		buffer_printf(&targets, " --pkey 0x%04x", partition_of_entry(first->pkey));
	if (is_whole_transport(rails, ports, together, first) && count < ports->count) {
		buffer_clear(&targets);
		buffer_printf(&targets, " --transport %s",
			      rdmamap_transport_name(first->answer->transport));
	}
	add_choice(rails, "", buffer_text(&targets), "", count);
	rails->failed |= targets.failed;
	buffer_free(&targets);
	return count;
}

static bool leads_group(const port_list *ports, const struct rail_port *first,
			port_grouping together)
{
	for (const struct rail_port *port = ports->items; port < first; port++)
		if (together(port, first))
			return false;
	return true;
}

void rails_offer_groups(struct rails *rails, const port_list *ports, port_grouping together,
			struct buffer *groups)
{
	ARRAY_FOR_EACH(first, *ports) {
		if (!leads_group(ports, first, together))
			continue;

		const size_t count = offer_group(rails, ports, together, first);

		if (!groups)
			continue;
		buffer_add_text(buffer_next_item(groups, "; "), first->name);
		if (count > 1)
			buffer_printf(groups, " and %zu more", count - 1);
		buffer_add_text(groups, " on ");
		describe_fabric(groups, first, first->answer);
	}
}
