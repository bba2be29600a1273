/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the reasons, and explains why an answer is not active or why a lookup found nothing. */
#include "snapshot/reason.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/array.h"
#include "util/text.h"

static const char names[REASONS][RDMAMAP_REASON_SIZE] = {
#define ANSWER_REASON(symbol, name, ...) [symbol] = { name },
#define REASON(symbol, name) [symbol] = { name },
#include "snapshot/reasons.def"
};

static const struct {
	const char *message;
	const char *fix;
} texts[] = {
#define ANSWER_REASON(symbol, name, finding, commands, message, fix) [symbol] = { message, fix },
#define REASON(symbol, name)
#include "snapshot/reasons.def"
	[REASON_NONE] = { "@s has no usable port.",
			  "To see why, run rdma-mapctl explain on the daemon's host." },
};

const char *reason_name(enum reason reason)
{
	return names[reason];
}

enum reason reason_of_name(const char *name)
{
	for (enum reason reason = REASON_NONE; reason < REASONS; reason++)
		if (strcmp(names[reason], name) == 0)
			return reason;
	return REASON_NONE;
}

enum reason answer_reason(const struct rdmamap_answer *answer)
{
	const enum reason reason = reason_of_name(answer->reason);

	return reason < ARRAY_SIZE(texts) ? reason : REASON_NONE;
}

void why_set(struct rdmamap_why *why, enum reason reason, const char *format, ...)
{
	va_list arguments;

	TEXT_COPY(why->reason, names[reason]);
	va_start(arguments, format);
	vsnprintf(why->message, sizeof(why->message), format, arguments);
	va_end(arguments);
}

static int expand(char *to, size_t size, char code, const struct rdmamap_answer *answer)
{
	const char *place = answer->netdev[0] ? answer->netdev : answer->device;

	switch (code) {
	case 'a':
	case 's':
		if (!answer->address[0])
			return snprintf(to, size, "%s", place);
		return snprintf(to, size, code == 'a' ? "%s on %s" : "%s is on %s, which",
				answer->address, place);
	case 'n':
		return snprintf(to, size, "%s", answer->netdev);
	case 'l':
		return snprintf(to, size, "%s", answer->lower_netdev);
	case 'p':
		return snprintf(to, size, "%s:%d", answer->device, answer->port);
	case 't':
		return snprintf(to, size, "%s", rdmamap_port_state_name(answer->port_state));
	default:
		return snprintf(to, size, "0x%04x", (unsigned int)answer->pkey);
	}
}

/* Appends @text with its @ codes expanded. The unused bytes of the message must be zero. */
static void add_text(struct rdmamap_why *why, const char *text, const struct rdmamap_answer *answer)
{
	for (size_t used = strlen(why->message); *text && used + 1 < sizeof(why->message); text++) {
		if (*text == '@')
			used += (size_t)expand(why->message + used, sizeof(why->message) - used,
					       *++text, answer);
		else
			why->message[used++] = *text;
	}
}

void why_of_answer(struct rdmamap_why *why, const struct rdmamap_answer *answer)
{
	memset(why, 0, sizeof(*why));
	TEXT_COPY(why->reason, answer->reason);
	add_text(why, texts[answer_reason(answer)].message, answer);
	add_text(why, " ", answer);
	add_text(why, texts[answer_reason(answer)].fix, answer);
}

void why_of_answer_fix(struct rdmamap_why *why, const struct rdmamap_answer *answer)
{
	memset(why, 0, sizeof(*why));
	add_text(why, texts[answer_reason(answer)].fix, answer);
}

/* Why a lookup has no active answer. */

static void why_not_local(struct rdmamap_why *why, const struct snapshot *snapshot,
			  const struct ip_address *address)
{
	const struct lookup as_gid = { .filter.gid = address->bytes };

	if (ip_is_loopback(address))
		why_set(why, REASON_LOOPBACK,
			"%s is a loopback address, which has no RDMA port. "
			"Use the address of an RDMA netdev.",
			IP_TEXT(address));
	else if (address->family == AF_INET6 && lookup_anything(snapshot, &as_gid))
		why_set(why, REASON_NOT_LOCAL,
			"%s is not an address of this network namespace, but "
			"it is a GID. Look it up as one (--gid).",
			IP_TEXT(address));
	else
		why_set(why, REASON_NOT_LOCAL,
			"%s is not an address of this network namespace. To find the "
			"port that reaches this peer, run: rdma-mapctl route %s",
			IP_TEXT(address), IP_TEXT(address));
}

static bool lacks(const struct snapshot *snapshot, struct lookup part)
{
	return !lookup_anything(snapshot, &part);
}

/* Tries each condition of the question alone, so as to name the one that finds nothing. */
static void why_nothing(struct rdmamap_why *why, const struct snapshot *snapshot,
			const struct lookup *lookup)
{
	const struct rdmamap_filter *filter = &lookup->filter;

	if (lookup->address.family &&
	    lacks(snapshot, (struct lookup){ .address = lookup->address }))
		why_not_local(why, snapshot, &lookup->address);
	else if (lookup->subnet.family &&
		 lacks(snapshot, (struct lookup){ .subnet = lookup->subnet,
						  .filter.prefix_len = filter->prefix_len }))
		why_set(why, REASON_NOT_LOCAL, "This network namespace has no address in %s/%d.",
			IP_TEXT(&lookup->subnet), filter->prefix_len);
	else if (filter->gid && lacks(snapshot, (struct lookup){ .filter.gid = filter->gid }))
		why_set(why, REASON_NOT_LOCAL, "No port has the GID %s for this network namespace.",
			GID_TEXT(filter->gid));
	else if (filter->mac &&
		 lacks(snapshot, (struct lookup){ .filter.mac = filter->mac,
						  .filter.mac_len = filter->mac_len }))
		why_set(why, REASON_NOT_LOCAL,
			"No netdev of this network namespace has the MAC %s.",
			MAC_TEXT(filter->mac, filter->mac_len));
	else if (filter->netdev &&
		 lacks(snapshot, (struct lookup){ .filter.netdev = filter->netdev }))
		why_set(why, REASON_NOT_FOUND, "This network namespace has no netdev %s.",
			filter->netdev);
	else if (filter->label && lacks(snapshot, (struct lookup){ .filter.label = filter->label }))
		why_set(why, REASON_NOT_FOUND, "No address has the label %s.", filter->label);
	else if (filter->device &&
		 lacks(snapshot, (struct lookup){ .filter.device = filter->device }))
		why_set(why, REASON_NOT_FOUND, "There is no RDMA device %s.", filter->device);
	else if (filter->device && lacks(snapshot, (struct lookup){ .filter.device = filter->device,
								    .filter.port = filter->port }))
		why_set(why, REASON_NOT_FOUND, "%s has no port %d.", filter->device, filter->port);
	else
		why_set(why, REASON_NO_MATCH,
			"No answer meets all the conditions. "
			"Leave out a filter to see what there is.");
}

/* Finds the row that says why an address has no port at all. A condition on ports would hide it. */
static const struct rdmamap_answer *find_unmapped(const struct snapshot *snapshot,
						  const struct lookup *lookup)
{
	const struct lookup bare = { .address = lookup->address,
				     .scope = lookup->scope,
				     .filter.netdev = lookup->filter.netdev };
	const struct rdmamap_answer *answer =
		lookup->address.family ? lookup_anything(snapshot, &bare) : NULL;

	return answer && !answer->device[0] ? answer : NULL;
}

void why_of_lookup(struct rdmamap_why *why, const struct snapshot *snapshot,
		   const struct lookup *lookup)
{
	const struct rdmamap_answer *answer = lookup_anything(snapshot, lookup);

	if (!answer)
		answer = find_unmapped(snapshot, lookup);
	if (answer)
		why_of_answer(why, answer);
	else
		why_nothing(why, snapshot, lookup);
}
