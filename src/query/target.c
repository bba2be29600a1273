/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides what a TARGET means in a map, and splits a list of targets or names. */
#include "query/target.h"

#include <stdio.h>

#include "snapshot/reason.h"
#include "util/text.h"

/* If no device is called NAME and N is at least this, NAME/N is taken for a mistyped subnet. */
#define SHORTEST_USUAL_PREFIX 8
#define refuse(why, ...) why_fail(why, -EINVAL, REASON_BAD_INPUT, __VA_ARGS__)

enum meaning {
	ADDRESS,
	MAC,
	GID,
	NETDEV,
	LABEL,
	DEVICE,
	MEANINGS
};

static const char *const meaning_names[MEANINGS] = {
	"an address (write it as a /32 or /128)",
	"a MAC (write it with other separators)",
	"a GID (--gid)",
	"a netdev (--netdev)",
	"an alias label (--label)",
	"an RDMA device (--device)",
};

/*
 * Copies the text before @separator, and returns the text after it. If @separator is NULL, it
 * copies all and returns NULL.
 */
static const char *split(char before[SELECTOR_TARGET_SIZE], const char *text, const char *separator)
{
	snprintf(
		before, SELECTOR_TARGET_SIZE, "%.*s",
		(int)(separator ? (size_t)(separator - text) : strnlen(text, SELECTOR_TARGET_SIZE)),
		text);
	return separator ? separator + 1 : NULL;
}

static bool parse_address(const char *text, struct ip_address *address, const char **scope)
{
	char bare[SELECTOR_TARGET_SIZE];

	*scope = split(bare, text, strchr(text, '%'));
	return ip_parse(address, bare) && (!*scope || **scope);
}

static int find_scope(const char *name, const struct snapshot *snapshot, int32_t *scope,
		      struct rdmamap_why *why)
{
	const struct lookup by_name = { .filter.netdev = name };
	const struct rdmamap_answer *answer = lookup_anything(snapshot, &by_name);
	int64_t number = 0;

	if (!answer && !text_to_number(name, 0, INT32_MAX, &number))
		return why_fail(why, -ENOENT, REASON_NOT_FOUND,
				"This network namespace has no netdev %s.", name);
	*scope = answer ? answer->ifindex : (int32_t)number;
	return 0;
}

static int take_address(const char *text, const struct snapshot *snapshot,
			struct ip_address *address, int32_t *scope, struct rdmamap_why *why)
{
	const char *scope_name = NULL;

	*scope = 0;
	parse_address(text, address, &scope_name);
	ip_unmap(address);
	return scope_name ? find_scope(scope_name, snapshot, scope, why) : 0;
}

static bool is_address(const char *text)
{
	return parse_address(text, &(struct ip_address){ 0 }, &(const char *){ NULL });
}

/* Returns a hint for the error message if the text is a list, has a bad port or needs brackets. */
static const char *port_advice(const char *text)
{
	char host[SELECTOR_TARGET_SIZE];

	if (strchr(text, ','))
		return ": give one, not a list";
	if (!split(host, text + (*text == '['),
		   *text == '[' ? strchr(text, ']') : strrchr(text, ':')) ||
	    !is_address(host))
		return "";
	return ": a port is a number up to 65535, as in 10.0.0.1:4420 or [fd00::1]:4420";
}

int target_resolve_address(const char *text, const struct snapshot *snapshot,
			   struct ip_address *address, int32_t *scope, struct rdmamap_why *why)
{
	char word[SELECTOR_TARGET_SIZE];
	char host[SELECTOR_TARGET_SIZE];
	const bool fits = TEXT_COPY(word, text);

	*scope = 0;
	ip_split_port(host, sizeof(host), text_trim(word));
	if (!fits || !is_address(host))
		return refuse(why, "\"%.100s\" is not an IPv4 or IPv6 address%s", word,
			      port_advice(word));
	return take_address(host, snapshot, address, scope, why);
}

int target_resolve_subnet(const char *text, const struct snapshot *snapshot, struct lookup *lookup,
			  struct rdmamap_why *why)
{
	char address[SELECTOR_TARGET_SIZE];
	const char *length_text = split(address, text, strchr(text, '/'));
	const char *scope_name = NULL;

	if (!parse_address(address, &lookup->subnet, &scope_name) || (scope_name && !snapshot))
		return refuse(why, "\"%s\" is not a subnet: \"%s\" is not an IPv4 or IPv6 address",
			      text, address);

	const int32_t bits = 8 * (int32_t)ip_length(&lookup->subnet);
	int64_t length = bits;

	if (length_text && !text_to_number(length_text, 0, bits, &length))
		return refuse(why, "\"%s\" is not a subnet: the prefix length must be 0 to %d",
			      text, bits);
	if (length >= 96 && ip_unmap(&lookup->subnet))
		length -= 96;
	lookup->filter.prefix_len = (int32_t)length;
	return scope_name ? find_scope(scope_name, snapshot, &lookup->scope, why) : 0;
}

static bool has_device(const struct snapshot *snapshot, const char *name)
{
	const struct lookup lookup = { .filter.device = name };

	return snapshot && lookup_anything(snapshot, &lookup) != NULL;
}

static bool has_netdev(const struct snapshot *snapshot, const char *name)
{
	const struct lookup lookup = { .filter.netdev = name };

	return lookup_anything(snapshot, &lookup) != NULL;
}

/* The name of a device may itself contain a colon or a slash. */
int32_t target_split_device(char name[SELECTOR_TARGET_SIZE], const char *text,
			    const struct snapshot *snapshot)
{
	const char *slash = strrchr(text, '/');
	const char *colon = strrchr(slash ? slash : text, ':');
	const char *digits = split(name, text, colon ? colon : slash);
	int64_t port = -1;

	if (digits && !has_device(snapshot, text) && text_to_number(digits, 0, INT32_MAX, &port))
		return (int32_t)port;
	split(name, text, NULL);
	return -1;
}

static int contradiction(struct rdmamap_why *why, const char *a, const char *b)
{
	return why_fail(why, -ENOENT, REASON_NO_MATCH, "No answer has both %s and %s.", a, b);
}

int target_resolve_device(const char *text, const struct snapshot *snapshot,
			  struct selection *selection, struct rdmamap_why *why)
{
	struct rdmamap_filter *filter = &selection->lookup.filter;
	char name[SELECTOR_TARGET_SIZE];
	const int32_t port = target_split_device(name, text, snapshot);

	if (port == 0)
		return refuse(why, "%s: ports are numbered from 1", text);
	if (filter->device && (strcmp(filter->device, name) != 0 ||
			       (filter->port && port > 0 && filter->port != port)))
		return contradiction(why, filter->device, text);
	if (!TEXT_COPY(selection->device, name))
		return refuse(why, "%s is too long for the name of an RDMA device", name);
	filter->device = selection->device;
	if (port > 0)
		filter->port = port;
	return 0;
}

/* Every IPv4 address has its netdev's name as its label, unless it was given another. */
static bool has_alias(const struct snapshot *snapshot, const char *label)
{
	const struct lookup lookup = { .filter = { .label = label, .flags = LOOKUP_EVERYTHING } };

	LOOKUP_FOR_EACH(answer, snapshot, &lookup)
		if (strcmp(answer->netdev, label) != 0)
			return true;
	return false;
}

/* Returns a bit for each kind of name that @text is in this map. */
static uint32_t find_names(const char *text, const struct snapshot *snapshot)
{
	char device[SELECTOR_TARGET_SIZE];

	target_split_device(device, text, snapshot);
	return (uint32_t)has_netdev(snapshot, text) << NETDEV |
	       (uint32_t)has_alias(snapshot, text) << LABEL |
	       (uint32_t)has_device(snapshot, device) << DEVICE;
}

bool target_is_name(const char *text, const struct snapshot *snapshot)
{
	char host[SELECTOR_TARGET_SIZE];
	struct ip_address address;
	const char *scope;

	if (strlen(text) >= sizeof(host))
		return false;
	ip_split_port(host, sizeof(host), text);
	host[strcspn(host, "/")] = '\0';
	return find_names(text, snapshot) ||
	       (parse_address(host, &address, &scope) && scope && has_netdev(snapshot, scope));
}

/*
 * Returns a bit for each meaning that @text can have. Stores the MAC or the GID that it could be.
 */
static uint32_t find_meanings(const char *text, const struct snapshot *snapshot,
			      struct selection *selection)
{
	uint32_t found = 0;

	if (is_address(text))
		found = 1U << ADDRESS;
	else if (mac_parse(&selection->mac, text) &&
		 (selection->mac.length == 6 || selection->mac.length == MAC_MAX_BYTES))
		found = 1U << MAC;
	else if (gid_parse(selection->gid, text))
		found = 1U << GID;
	return found | find_names(text, snapshot);
}

/*
 * True if the text has only digits and dots before any port or scope, or begins with digits and
 * three dots.
 */
static bool is_like_ipv4(const char *text)
{
	const size_t length = strspn(text, "0123456789.");
	size_t dots = 0;

	for (size_t i = 0; i < length; i++)
		dots += text[i] == '.';
	return dots >= 3 || (dots && length == strcspn(text, "%:"));
}

static bool has_space_or_control(const char *text)
{
	for (; *text; text++)
		if ((uint8_t)*text <= ' ' || *text == 0x7f)
			return true;
	return false;
}

/*
 * True if the text is malformed. A well-formed name that is unknown may still appear in a later
 * map.
 */
static bool can_be_no_target(const char *text)
{
	const char *colon = strchr(text, ':');

	return is_like_ipv4(text) || *text == '[' || has_space_or_control(text) ||
	       (colon && (colon == text || !colon[1] || strchr(colon + 1, ':'))) ||
	       strlen(text) >= RDMAMAP_DEVICE_SIZE + (colon ? 4 : 0);
}

/*
 * Resolves a text that is no name in the map. Names are tried first, since an alias label can look
 * like ADDRESS:PORT.
 */
static int resolve_unnamed(const char *text, const struct snapshot *snapshot,
			   struct selection *selection, struct rdmamap_why *why)
{
	struct lookup *lookup = &selection->lookup;
	char host[SELECTOR_TARGET_SIZE];

	selection->service_port = ip_split_port(host, sizeof(host), text);
	if (is_address(host))
		return take_address(host, snapshot, &lookup->address, &lookup->scope, why);
	if (can_be_no_target(text))
		return refuse(why, "\"%s\" is not a valid address, MAC or name%s", text,
			      port_advice(text));
	return why_fail(why, -ENOENT, REASON_NOT_FOUND,
			"There is no netdev, alias label or RDMA device %s. "
			"rdma-mapctl show lists what there is.",
			text);
}

/* Resolves a subnet, or DEVICE/PORT as rdma(8) writes it. The device need not exist yet. */
static int resolve_with_slash(const char *text, const struct snapshot *snapshot,
			      struct selection *selection, struct rdmamap_why *why)
{
	char name[SELECTOR_TARGET_SIZE];
	char head[SELECTOR_TARGET_SIZE];
	const int32_t port = target_split_device(name, text, snapshot);

	split(head, text, strchr(text, '/'));
	if (is_address(head))
		return target_resolve_subnet(text, snapshot, &selection->lookup, why);
	if (has_device(snapshot, name))
		return target_resolve_device(text, snapshot, selection, why);
	if (port >= 0 && has_netdev(snapshot, name))
		return refuse(why, "\"%s\" is neither a subnet nor DEVICE/PORT: %s is a netdev",
			      text, name);
	if (port < 0 || port >= SHORTEST_USUAL_PREFIX || strpbrk(name, ".:/") ||
	    !name[strspn(name, "0123456789")] || can_be_no_target(name))
		return target_resolve_subnet(text, snapshot, &selection->lookup, why);
	return target_resolve_device(text, snapshot, selection, why);
}

static int set_name(const char **name, const char *text, struct rdmamap_why *why)
{
	if (*name && strcmp(*name, text) != 0)
		return contradiction(why, *name, text);
	*name = text;
	return 0;
}

static int apply(enum meaning meaning, const char *text, const struct snapshot *snapshot,
		 struct selection *selection, struct rdmamap_why *why)
{
	struct lookup *lookup = &selection->lookup;

	switch (meaning) {
	case ADDRESS:
		return take_address(text, snapshot, &lookup->address, &lookup->scope, why);
	case MAC:
		lookup->filter.mac = selection->mac.bytes;
		lookup->filter.mac_len = selection->mac.length;
		return 0;
	case GID:
		if (lookup->filter.gid &&
		    memcmp(lookup->filter.gid, selection->gid, GID_BYTES) != 0)
			return contradiction(why, GID_TEXT(lookup->filter.gid), text);
		lookup->filter.gid = selection->gid;
		return 0;
	case NETDEV:
		return set_name(&lookup->filter.netdev, text, why);
	case LABEL:
		return set_name(&lookup->filter.label, text, why);
	default:
		return target_resolve_device(text, snapshot, selection, why);
	}
}

int target_resolve(const char *target, const struct snapshot *snapshot, struct selection *selection,
		   struct rdmamap_why *why)
{
	if (strchr(target, '/'))
		return resolve_with_slash(target, snapshot, selection, why);

	const uint32_t meanings = find_meanings(target, snapshot, selection);
	const uint32_t others = meanings & (meanings - 1);

	if (!meanings)
		return resolve_unnamed(target, snapshot, selection, why);
	if (others)
		return refuse(why, "%s is ambiguous: it could be %s or %s", target,
			      meaning_names[__builtin_ctz(meanings)],
			      meaning_names[__builtin_ctz(others)]);
	return apply((enum meaning)__builtin_ctz(meanings), target, snapshot, selection, why);
}

/* Lists. */

/*
 * True if all of @text is one name in the map, as it is or once trimmed. @member then holds that
 * name.
 */
static bool take_whole(struct list_member *member, const char *text,
		       const struct snapshot *snapshot)
{
	return TEXT_COPY(member->text, text) && (target_is_name(member->text, snapshot) ||
						 target_is_name(text_trim(member->text), snapshot));
}

bool list_take_only(struct list_member *member, const char *text, const struct snapshot *snapshot)
{
	return take_whole(member, text, snapshot) || !strchr(text, ',');
}

/*
 * True if the member at @start, together with some of the next members, is one name that has
 * commas.
 */
static bool begins_name(const char *start, const struct snapshot *snapshot,
			struct list_member *name)
{
	for (const char *end = strchrnul(start, ','); *end;) {
		end = strchrnul(end + 1, ',');
		if (end - start >= SELECTOR_TARGET_SIZE)
			return false;
		snprintf(name->text, sizeof(name->text), "%.*s", (int)(end - start), start);
		if (target_is_name(text_trim(name->text), snapshot))
			return true;
	}
	return false;
}

int list_check(const char *text, const struct snapshot *snapshot, struct rdmamap_why *why)
{
	struct list_member member;

	if (take_whole(&member, text, snapshot))
		return 0;
	for (const char *rest = text; rest;) {
		if (begins_name(rest, snapshot, &member))
			return refuse(why,
				      "\"%.200s\" is ambiguous: %s is one name. Ask for that alone",
				      text, member.text);
		if (strcspn(rest, ",") >= sizeof(member.text))
			return refuse(why, "\"%.80s\" is longer than %zu bytes", rest,
				      sizeof(member.text) - 1);
		text_list_next_word(&rest, member.text, sizeof(member.text));
		if (!member.text[0] && strchr(text, ','))
			return refuse(why, "the list \"%.200s\" has an empty member", text);
		if (!member.text[0])
			return refuse(why, "a target, peer or name is empty");
	}
	return 0;
}

int list_split(const char *text, const struct snapshot *snapshot, member_list *members,
	       struct rdmamap_why *why)
{
	struct list_member member;
	int err = list_check(text, snapshot, why);

	if (take_whole(&member, text, snapshot))
		return ARRAY_APPEND(*members, member);
	while (!err && text_list_next_word(&text, member.text, sizeof(member.text)))
		err = ARRAY_APPEND(*members, member);
	return err;
}

static bool names_port(const char *text, const struct snapshot *snapshot, const char *device,
		       int32_t port)
{
	char name[SELECTOR_TARGET_SIZE];
	const int32_t named = target_split_device(name, text, snapshot);

	return strcmp(name, device) == 0 && (named < 0 || named == port);
}

bool list_has_port(const char *list, const struct snapshot *snapshot, const char *device,
		   int32_t port)
{
	struct list_member member;

	if (take_whole(&member, list, snapshot))
		return names_port(member.text, snapshot, device, port);
	while (text_list_next_word(&list, member.text, sizeof(member.text)))
		if (names_port(member.text, snapshot, device, port))
			return true;
	return false;
}
