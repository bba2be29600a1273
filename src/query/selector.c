/* SPDX-License-Identifier: BSD-2-Clause */
#include "query/selector.h"

#include <strings.h>

#include "snapshot/why.h"
#include "util/text.h"

static int set_text(char *to, size_t size, const char *key, const char *value, struct error *error)
{
	if (!*value)
		return error_set(error, -EINVAL, "the %s is empty", key);
	if (!text_copy(to, size, value))
		return error_set(error, -EINVAL, "the %s \"%.80s\" is longer than %zu bytes", key,
				 value, size - 1);
	return 0;
}

static int set_choice(int32_t *to, const char *(*name_of)(int32_t), const char *choices,
		      const char *value, struct error *error)
{
	for (int32_t choice = 1; *value && choice <= AF_INET6; choice++) {
		*to = choice;
		if (strcasecmp(name_of(choice), value) == 0)
			return 0;
	}
	return error_set(error, -EINVAL, "\"%.80s\" is not %s", value, choices);
}

int selector_set(struct selector *selector, const char *key, const char *value, struct error *error)
{
	if (strcmp(key, "target") == 0)
		return set_text(selector->target, sizeof(selector->target), key, value, error);
	if (strcmp(key, "netdev") == 0)
		return set_text(selector->netdev, sizeof(selector->netdev), key, value, error);
	if (strcmp(key, "label") == 0)
		return set_text(selector->label, sizeof(selector->label), key, value, error);
	if (strcmp(key, "device") == 0)
		return set_text(selector->device, sizeof(selector->device), key, value, error);
	if (strcmp(key, "transport") == 0)
		return set_choice(&selector->transport, rdmamap_transport_name,
				  "a transport: ib, roce, iwarp or other", value, error);
	if (strcmp(key, "gid_type") == 0)
		return set_choice(&selector->gid_type, rdmamap_gid_type_name,
				  "a GID type: ib, roce-v1 or roce-v2", value, error);
	if (strcmp(key, "family") == 0)
		return set_choice(&selector->family, ip_family_name, "a family: ipv4 or ipv6",
				  value, error);
	if (strcmp(key, "gid") != 0)
		return -ENOENT;
	selector->has_gid = gid_parse(selector->gid, value);
	if (!selector->has_gid)
		return error_set(error, -EINVAL,
				 "\"%.80s\" is not a GID: write it like an IPv6 "
				 "address, or as 32 hex digits",
				 value);
	return 0;
}

bool selector_has_key(const char *key)
{
	static const char *const keys[] = { "target",	 "netdev",   "label",  "device",
					    "transport", "gid_type", "family", "gid" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcmp(key, keys[i]) == 0)
			return true;
	return false;
}

bool selector_is_empty(const struct selector *selector)
{
	return !selector->target[0] && !selector->netdev[0] && !selector->label[0] &&
	       !selector->device[0] && !selector->has_gid && !selector->transport &&
	       !selector->gid_type && !selector->family;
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
	if (!answers->count || answers->items[0].state != RDMAMAP_STATE_ACTIVE)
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
