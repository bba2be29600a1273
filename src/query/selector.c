/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses a selector's filters, and turns a selector into a lookup for one map. */
#include "query/selector.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "host/host.h"
#include "snapshot/reason.h"
#include "util/address.h"
#include "util/pattern.h"
#include "util/text.h"

#define KEY(member)                                                   \
	.name = #member, .offset = offsetof(struct selector, member), \
	.size = sizeof(((struct selector *)0)->member)

/* No link is faster than this many Gb/s, so a larger number must be meant in another unit. */
#define MAX_GBPS 9999

static bool parse_gid(void *to, const char *text)
{
	return gid_parse(to, text);
}

/* A P_Key is in hex with 0x, as tables show it, or in decimal, as JSON has it. */
static bool parse_pkey(void *to, const char *text)
{
	char *end = NULL;
	const long pkey = strtol(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);

	*(int32_t *)to = (int32_t)(pkey & PKEY_PARTITION);
	return !*end && pkey > 0 && pkey <= UINT16_MAX && (pkey & PKEY_PARTITION);
}

static bool parse_rate(void *to, const char *text)
{
	char *unit = NULL;
	const double gbps = strtod(text, &unit);

	if (!(gbps >= 1 && gbps <= MAX_GBPS) || (*unit && strcasecmp(unit, "G") != 0))
		return false;
	*(int32_t *)to = (int32_t)(gbps * 1000);
	return true;
}

const struct selector_key selector_keys[] = {
	{ KEY(target), .member_size = SELECTOR_TARGET_SIZE },
	{ KEY(netdev), .member_size = RDMAMAP_NETDEV_SIZE },
	{ KEY(label), .member_size = RDMAMAP_NETDEV_SIZE },
	{ KEY(device), .member_size = RDMAMAP_DEVICE_SIZE + 8 },
	{ KEY(gid), .expected = "a GID: write it like an IPv6 address, or as 32 hex digits",
	  .parse = parse_gid },
	{ KEY(transport), rdmamap_transport_name, "a transport: ib, roce, iwarp or other" },
	{ KEY(gid_type), rdmamap_gid_type_name, "a GID type: ib, roce-v1 or roce-v2" },
	{ KEY(family), ip_family_name, "a family: ipv4 or ipv6" },
	{ KEY(function), rdmamap_function_name, "a kind of PCI function: pf, vf or sf" },
	{ KEY(pkey), .expected = "a P_Key, such as 0x8001", .parse = parse_pkey },
	{ KEY(min_rate), .expected = "a rate in Gb/s, such as 200", .parse = parse_rate },
	{ KEY(exclude) },
	{ 0 },
};

const struct selector_key *selector_find_key(const char *name)
{
	const struct selector_key *key = selector_keys;

	while (key->name && strcmp(key->name, name) != 0)
		key++;
	return key->name ? key : NULL;
}

static bool parse_choice(int32_t *choice, const struct selector_key *key, const char *value)
{
	for (*choice = 1; *value && *choice <= AF_INET6; ++*choice)
		if (strcasecmp(key->name_of(*choice), value) == 0)
			return true;
	return false;
}

static int add_patterns(struct selector *selector, const char *patterns, struct error *error)
{
	const size_t used = strlen(selector->exclude);
	const size_t room = sizeof(selector->exclude) - used;
	const char *rest = patterns;

	for (size_t length; (length = pattern_next(&rest)); rest += length)
		if (length >= PATTERN_SIZE)
			return error_set(error, -EINVAL, "a pattern is longer than %d bytes",
					 PATTERN_SIZE - 1);
	if ((size_t)snprintf(selector->exclude + used, room, "%s%s", used ? "," : "", patterns) >=
	    room)
		return error_set(error, -EINVAL, "the patterns are longer than %zu bytes",
				 sizeof(selector->exclude) - 1);
	return 0;
}

/* The text is stored as it was typed, since only a map can tell a list from a name with a comma. */
static int set_list(char *to, const struct selector_key *key, const char *value,
		    struct error *error)
{
	const char *rest = value;

	for (char member[LIST_MEMBER_SIZE]; text_list_next_word(&rest, member, sizeof(member));)
		if (strlen(member) >= key->member_size)
			return error_set(error, -EINVAL,
					 "the %s \"%.80s\" is longer than %zu bytes", key->name,
					 member, key->member_size - 1);
	if (!text_copy(to, key->size, value))
		return error_set(error, -EINVAL, "the list \"%.80s\" is longer than %zu bytes",
				 value, key->size - 1);
	return 0;
}

static bool parse_value(void *to, const struct selector_key *key, const char *value)
{
	char word[SELECTOR_TARGET_SIZE];

	if (!TEXT_COPY(word, value))
		return false;
	text_trim(word);
	return key->name_of ? parse_choice(to, key, word) : key->parse(to, word);
}

int selector_set(struct selector *selector, const char *name, const char *value,
		 struct error *error)
{
	const struct selector_key *key = selector_find_key(name);

	if (!key)
		return error_set(error, -ENOENT, "there is no such filter");

	void *to = (char *)selector + key->offset;

	selector->is_set = true;
	selector->includes |= to != selector->exclude;
	selector->has_gid |= to == selector->gid;
	if (key->expected && !parse_value(to, key, value))
		return error_set(error, -EINVAL, "\"%.80s\" is not %s", value, key->expected);
	if (!*value)
		return error_set(error, -EINVAL, "the %s is empty", name);
	if (to == selector->exclude)
		return add_patterns(selector, value, error);
	return key->member_size ? set_list(to, key, value, error) : 0;
}

int selector_set_all(struct selector *selector, const char *const *terms, struct rdmamap_why *why)
{
	struct error error = { "it has no value" };

	for (; terms && terms[0]; terms += 2)
		if (!terms[1] || selector_set(selector, terms[0], terms[1], &error))
			return why_fail(why, -EINVAL, REASON_BAD_INPUT, "%.40s: %.440s", terms[0],
					error.text);
	return 0;
}

bool selector_next_exclusion(const char **list, char pattern[PATTERN_SIZE])
{
	const size_t length = pattern_next(list);

	snprintf(pattern, PATTERN_SIZE, "%.*s", (int)length, *list);
	*list += length;
	return length;
}

bool selector_exclusion_matches(const char *pattern, const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);
	struct ip_address named;
	struct range subnet;

	if (ip_parse(&named, pattern))
		return ip_equal(&named, &address);
	if (range_parse(&subnet, pattern))
		return ip_in_subnet(&address, &subnet.network, subnet.prefix_len);
	return pattern_matches_port(pattern, answer->device, answer->port) ||
	       pattern_matches(pattern, answer->netdev) ||
	       pattern_matches(pattern, answer->lower_netdev);
}

static bool is_excluded(const char *patterns, const struct rdmamap_answer *answer)
{
	for (char pattern[PATTERN_SIZE]; selector_next_exclusion(&patterns, pattern);)
		if (selector_exclusion_matches(pattern, answer))
			return true;
	return false;
}

static bool is_among(const char *list, const char *name)
{
	for (char member[LIST_MEMBER_SIZE]; text_list_next_word(&list, member, sizeof(member));)
		if (strcmp(member, name) == 0)
			return true;
	return false;
}

static bool meets_lists(const struct selection *selection, const struct rdmamap_answer *answer)
{
	return (!selection->netdevs || is_among(selection->netdevs, answer->netdev)) &&
	       (!selection->labels || is_among(selection->labels, answer->label)) &&
	       (!selection->devices || list_has_port(selection->devices, selection->snapshot,
						     answer->device, answer->port));
}

static bool accepts(const void *context, const struct rdmamap_answer *answer)
{
	const struct selection *selection = context;
	const struct selector *selector = selection->selector;

	if (selector->pkey && (answer->transport != RDMAMAP_TRANSPORT_IB || answer->pkey < 0 ||
			       (answer->pkey & PKEY_PARTITION) != selector->pkey))
		return false;
	return (!selector->function || selector->function == answer->function) &&
	       (!selector->min_rate || selector->min_rate <= answer->rate_mbps) &&
	       (!selector->exclude[0] || !is_excluded(selector->exclude, answer)) &&
	       meets_lists(selection, answer);
}

/*
 * If @text is a list, this points @list at it. Otherwise it copies the one name to @room, and
 * points @name there.
 */
static int resolve_names(const char *text, const struct snapshot *snapshot, const char **list,
			 const char **name, char room[RDMAMAP_NETDEV_SIZE], struct rdmamap_why *why)
{
	struct list_member only;

	if (!list_take_only(&only, text, snapshot))
		*list = text;
	else if (text_copy(room, RDMAMAP_NETDEV_SIZE, only.text))
		*name = room;
	else
		return why_fail(why, -EINVAL, REASON_BAD_INPUT, "\"%s\" is longer than %d bytes",
				only.text, RDMAMAP_NETDEV_SIZE - 1);
	return list_check(text, snapshot, why);
}

static int resolve_devices(const char *text, const struct snapshot *snapshot,
			   struct selection *selection, struct rdmamap_why *why)
{
	struct list_member member;
	int err = list_check(text, snapshot, why);

	if (err)
		return err;
	if (list_take_only(&member, text, snapshot))
		return target_resolve_device(member.text, snapshot, selection, why);
	selection->devices = text;
	while (!err && text_list_next_word(&text, member.text, sizeof(member.text)))
		err = target_resolve_device(member.text, snapshot, &(struct selection){ 0 }, why);
	return err;
}

int selector_resolve(const struct selector *selector, const struct snapshot *snapshot,
		     struct selection *selection, struct rdmamap_why *why)
{
	struct rdmamap_filter *filter = &selection->lookup.filter;
	int err = 0;

	*selection = (struct selection){ .selector = selector, .snapshot = snapshot };
	*filter = (struct rdmamap_filter){ .flags = RDMAMAP_ANY_STATE,
					   .family = selector->family,
					   .transport = selector->transport,
					   .gid_type = selector->gid_type,
					   .gid = selector->has_gid ? selector->gid : NULL };
	selection->lookup.by_partition = selector->pkey != 0;
	selection->lookup.context = selection;
	if (selector->netdev[0])
		err = resolve_names(selector->netdev, snapshot, &selection->netdevs,
				    &filter->netdev, selection->netdev, why);
	if (!err && selector->label[0])
		err = resolve_names(selector->label, snapshot, &selection->labels, &filter->label,
				    selection->label, why);
	if (!err && selector->device[0])
		err = resolve_devices(selector->device, snapshot, selection, why);
	if (selector->function || selector->pkey || selector->min_rate || selector->exclude[0] ||
	    selection->netdevs || selection->labels || selection->devices)
		selection->lookup.accepts = accepts;
	if (!err && selector->target[0])
		err = target_resolve(selector->target, snapshot, selection, why);
	return err;
}
