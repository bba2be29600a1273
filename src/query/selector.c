/* SPDX-License-Identifier: BSD-2-Clause */
#include "query/selector.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "host/host.h"
#include "snapshot/why.h"
#include "util/text.h"

#define KEY(member)                                                   \
	.name = #member, .offset = offsetof(struct selector, member), \
	.size = sizeof(((struct selector *)0)->member)

/* Above any link's rate in Gb/s, and so surely meant in another unit. */
#define MAX_GBPS 9999

static bool parse_gid(void *to, const char *text)
{
	return gid_parse(to, text);
}

/* In hex with 0x, as it is printed, or in decimal, as in JSON. */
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
	{ KEY(target) },
	{ KEY(netdev) },
	{ KEY(label) },
	{ KEY(device) },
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

	if ((size_t)snprintf(selector->exclude + used, room, "%s%s", used ? "," : "", patterns) >=
	    room)
		return error_set(error, -EINVAL, "the patterns are longer than %zu bytes",
				 sizeof(selector->exclude) - 1);
	return 0;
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
	if (key->expected && !(key->name_of ? parse_choice(to, key, value) : key->parse(to, value)))
		return error_set(error, -EINVAL, "\"%.80s\" is not %s", value, key->expected);
	if (!*value)
		return error_set(error, -EINVAL, "the %s is empty", name);
	if (to == selector->exclude)
		return add_patterns(selector, value, error);
	if (!key->expected && !text_copy(to, key->size, value))
		return error_set(error, -EINVAL, "the %s \"%.80s\" is longer than %zu bytes", name,
				 value, key->size - 1);
	return 0;
}

static bool is_excluded(const char *patterns, const struct rdmamap_answer *answer)
{
	char port[RDMAMAP_DEVICE_SIZE + 16] = "";
	const char *const names[] = { answer->device, port, answer->netdev, answer->lower_netdev };

	if (answer->device[0])
		snprintf(port, sizeof(port), "%s:%d", answer->device, answer->port);
	for (char pattern[SELECTOR_TARGET_SIZE];
	     text_list_next(&patterns, pattern, sizeof(pattern));)
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (names[i][0] && fnmatch(pattern, names[i], 0) == 0)
				return true;
	return false;
}

static bool accepts(const void *context, const struct rdmamap_answer *answer)
{
	const struct selector *selector = context;

	if (selector->pkey && (answer->transport != RDMAMAP_TRANSPORT_IB || answer->pkey < 0 ||
			       (answer->pkey & PKEY_PARTITION) != selector->pkey))
		return false;
	return (!selector->function || selector->function == answer->function) &&
	       (!selector->min_rate || selector->min_rate <= answer->rate_mbps) &&
	       (!selector->exclude[0] || !is_excluded(selector->exclude, answer));
}

int selector_resolve(const struct selector *selector, const struct snapshot *snapshot,
		     struct selection *selection, struct rdmamap_why *why)
{
	int err = 0;

	*selection =
		(struct selection){ .lookup.filter = {
					    .flags = RDMAMAP_ANY_STATE,
					    .family = selector->family,
					    .transport = selector->transport,
					    .gid_type = selector->gid_type,
					    .netdev = selector->netdev[0] ? selector->netdev : NULL,
					    .label = selector->label[0] ? selector->label : NULL,
					    .gid = selector->has_gid ? selector->gid : NULL,
				    } };
	selection->lookup.by_partition = selector->pkey != 0;
	selection->lookup.context = selector;
	if (selector->function || selector->pkey || selector->min_rate || selector->exclude[0])
		selection->lookup.accepts = accepts;
	if (selector->device[0])
		err = target_resolve_device(selector->device, snapshot, selection, why);
	if (!err && selector->target[0])
		err = target_resolve(selector->target, snapshot, selection, why);
	return err;
}

int selector_run(const struct selector *selector, const struct snapshot *snapshot, bool unmapped,
		 answer_list *answers, struct rdmamap_why *why)
{
	struct selection selection;

	why->reason[0] = why->message[0] = '\0';

	const int err = selector_resolve(selector, snapshot, &selection, why);

	if (err)
		return err == -ENOENT ? 0 : err;
	if (unmapped)
		selection.lookup.filter.flags |= RDMAMAP_UNMAPPED;
	if (lookup_collect(snapshot, &selection.lookup, answers) < 0)
		return -ENOMEM;
	if (!answers->count || !answer_is_active(answers->items))
		why_of_lookup(why, snapshot, &selection.lookup);
	return 0;
}

int selector_route(struct rtnl *rtnl, const struct snapshot *snapshot,
		   const struct route_request *request, route_list *results,
		   struct rdmamap_why *why)
{
	struct route_question question = { .wants_macs = true };
	struct selection selection;
	int result = target_resolve_address(request->peer, snapshot, &question.peer,
					    &question.peer_scope, why);

	if (!result && request->from)
		result = target_resolve_address(request->from, snapshot, &question.from,
						&question.from_scope, why);
	if (!result)
		result = selector_resolve(request->filters, snapshot, &selection, why);
	if (result)
		return result == -ENOENT ? 0 : result;
	if (ip_is_unspecified(&question.from))
		question.from = (struct ip_address){ 0 };
	question.lookup = selection.lookup;
	question.lookup.filter.flags |= request->all ? RDMAMAP_ALL_RAILS : 0;
	result = route_run(rtnl, snapshot, &question, results, why);
	if (result > 1 && !request->all)
		results->count = 1;
	return result < 0 ? result : (int)results->count;
}
