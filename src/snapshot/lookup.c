/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the answers in a snapshot that match a question. */
#include "snapshot/lookup.h"

#include <stdlib.h>

#define KNOWN_FLAGS (LOOKUP_EVERYTHING | RDMAMAP_ALL_RAILS)

const struct lookup lookup_everything = { .filter.flags = LOOKUP_EVERYTHING };

static int take_subnet(struct lookup *lookup)
{
	struct rdmamap_filter *filter = &lookup->filter;
	int32_t scope;
	const int err = ip_from_sockaddr(&lookup->subnet, &scope, filter->subnet);

	if (err)
		return err;
	if (lookup->subnet.family != filter->subnet->sa_family)
		filter->prefix_len -= filter->prefix_len < 0 ? 0 : 96;
	if (!lookup->scope)
		lookup->scope = scope;
	return (size_t)filter->prefix_len > 8 * ip_length(&lookup->subnet) ? -EINVAL : 0;
}

static int take_filter(struct lookup *lookup, const struct rdmamap_filter *filter, size_t size)
{
	/* A newer header may add a condition. Ignoring that would give wrong answers. */
	if (sized_read(&lookup->filter, sizeof(*filter), filter, size))
		return -EOPNOTSUPP;
	filter = &lookup->filter;
	if (filter->flags & ~(uint32_t)KNOWN_FLAGS)
		return -EOPNOTSUPP;
	if (filter->mac && (filter->mac_len == 0 || filter->mac_len > RDMAMAP_MAX_MAC_BYTES))
		return -EINVAL;
	return filter->subnet ? take_subnet(lookup) : 0;
}

int lookup_init(struct lookup *lookup, const struct sockaddr *address,
		const struct rdmamap_filter *filter, size_t filter_size)
{
	static const struct lookup everything;

	*lookup = everything;

	const int err = address ? ip_from_sockaddr(&lookup->address, &lookup->scope, address) : 0;

	return !err && filter ? take_filter(lookup, filter, filter_size) : err;
}

/* Returns the key whose chain holds all the answers, or SNAPSHOT_KEY_COUNT if there is none. */
static enum snapshot_key choose_key(const struct lookup *lookup, struct lookup_key *value)
{
	const struct rdmamap_filter *filter = &lookup->filter;

	if (lookup->address.family) {
		*value = (struct lookup_key){ lookup->address.bytes, 16 };
		return SNAPSHOT_KEY_ADDRESS;
	}
	if (filter->gid) {
		*value = (struct lookup_key){ filter->gid, GID_BYTES };
		return SNAPSHOT_KEY_GID;
	}
	if (filter->label || filter->netdev) {
		*value = lookup_key_of_text(filter->label ? filter->label : filter->netdev);
		return filter->label ? SNAPSHOT_KEY_LABEL : SNAPSHOT_KEY_NETDEV;
	}
	if (filter->mac) {
		*value = (struct lookup_key){ filter->mac, filter->mac_len };
		return SNAPSHOT_KEY_MAC;
	}
	if (!filter->device)
		return SNAPSHOT_KEY_COUNT;
	*value = lookup_key_of_text(filter->device);
	return SNAPSHOT_KEY_DEVICE;
}

static struct lookup_position first_position(const struct snapshot *image, enum snapshot_key key,
					     struct lookup_key value)
{
	return (struct lookup_position){
		.image = image,
		.row = key < SNAPSHOT_KEY_COUNT ? *lookup_bucket(image, key, value) : 0,
		.steps_left = image->header->row_count,
	};
}

static uint32_t visible_kinds(const struct lookup *lookup)
{
	const struct rdmamap_filter *filter = &lookup->filter;

	if (filter->gid)
		return 1U << SNAPSHOT_ROW_ADDRESS | 1U << SNAPSHOT_ROW_GID;
	if (filter->netdev || filter->mac || filter->ifindex)
		return 1U << SNAPSHOT_ROW_ADDRESS | 1U << SNAPSHOT_ROW_NETDEV;
	return 1U << SNAPSHOT_ROW_ADDRESS |
	       1U << (lookup->by_partition ? SNAPSHOT_ROW_PARTITION : SNAPSHOT_ROW_PORT);
}

struct lookup_cursor lookup_start(const struct snapshot *snapshot, const struct lookup *lookup)
{
	struct lookup_key value = { 0 };
	const enum snapshot_key key = choose_key(lookup, &value);
	struct lookup_cursor cursor = { .lookup = lookup,
					.key = key,
					.kinds = visible_kinds(lookup),
					.main = first_position(snapshot, key, value) };

	if (snapshot->crowd && lookup_needs_crowd(lookup))
		cursor.crowd = first_position(snapshot_crowd(snapshot), key, value);
	return cursor;
}

static bool number_matches(int32_t wanted, int32_t value)
{
	return !wanted || wanted == value;
}

static bool text_matches(const char *wanted, const char *value)
{
	return !wanted || (*value && strcmp(wanted, value) == 0);
}

static bool place_matches(const struct lookup *lookup, const struct rdmamap_answer *answer)
{
	if (lookup->address.family && !answer_has_address(answer, &lookup->address))
		return false;
	if (lookup->subnet.family) {
		const struct ip_address address = answer_address(answer);

		if (!ip_in_subnet(&address, &lookup->subnet, lookup->filter.prefix_len))
			return false;
	}
	return number_matches(lookup->scope, answer->ifindex);
}

static bool state_matches(uint32_t flags, const struct rdmamap_answer *answer)
{
	if (answer->state == RDMAMAP_STATE_ACTIVE)
		return true;
	return flags & (answer->device[0] ? RDMAMAP_ANY_STATE : RDMAMAP_UNMAPPED);
}

static bool filter_matches(const struct rdmamap_filter *filter, const struct rdmamap_answer *answer)
{
	if (filter->gid && (!answer->gid[0] || memcmp(filter->gid, answer->gid_bytes, 16) != 0))
		return false;
	if (filter->mac && (filter->mac_len != answer->mac_len ||
			    memcmp(filter->mac, answer->mac_bytes, answer->mac_len) != 0))
		return false;
	return state_matches(filter->flags, answer) &&
	       number_matches(filter->family, answer->family) &&
	       number_matches(filter->transport, answer->transport) &&
	       number_matches(filter->gid_type, answer->gid_type) &&
	       number_matches(filter->port, answer->port) &&
	       number_matches(filter->ifindex, answer->ifindex) &&
	       text_matches(filter->netdev, answer->netdev) &&
	       text_matches(filter->label, answer->label) &&
	       text_matches(filter->device, answer->device);
}

bool lookup_matches_answer(const struct lookup *lookup, const struct rdmamap_answer *answer)
{
	return place_matches(lookup, answer) && filter_matches(&lookup->filter, answer) &&
	       (!lookup->accepts || lookup->accepts(lookup->context, answer));
}

static bool row_matches(const struct lookup *lookup, uint32_t kinds, const struct snapshot_row *row)
{
	return row->kind < 32 && (kinds & (1U << row->kind)) &&
	       lookup_matches_answer(lookup, &row->answer);
}

bool lookup_matches(const struct lookup *lookup, const struct snapshot_row *row)
{
	return row_matches(lookup, visible_kinds(lookup), row);
}

static void step_past(struct lookup_position *at, const struct snapshot_row *row,
		      enum snapshot_key key)
{
	at->steps_left--;
	at->row = key < SNAPSHOT_KEY_COUNT ? row->next[key] : at->row + 1;
}

/* Moves on until @at is at a row that matches, and returns that row. Returns NULL at the end. */
static const struct snapshot_row *find_match(const struct lookup_cursor *cursor,
					     struct lookup_position *at)
{
	while (at->steps_left && at->row < at->image->header->row_count) {
		const struct snapshot_row *row = snapshot_row(at->image, at->row);

		if (row_matches(cursor->lookup, cursor->kinds, row))
			return row;
		step_past(at, row, cursor->key);
	}
	return NULL;
}

/* Compares two rows without a port. The answers for one address are in the order of netdevs. */
static bool comes_before(const struct snapshot_row *a, const struct snapshot_row *b,
			 enum snapshot_key key)
{
	if (key != SNAPSHOT_KEY_ADDRESS && a->tier != b->tier)
		return a->tier < b->tier;
	return a->answer.ifindex < b->answer.ifindex;
}

/* The rows with a port come first. The others are merged with those of the crowd. */
const struct rdmamap_answer *lookup_next(struct lookup_cursor *cursor)
{
	const struct snapshot_row *row = find_match(cursor, &cursor->main);
	const struct snapshot_row *crowded =
		row && row->answer.device[0] ? NULL : find_match(cursor, &cursor->crowd);

	if (crowded && (!row || comes_before(crowded, row, cursor->key))) {
		step_past(&cursor->crowd, crowded, cursor->key);
		return &crowded->answer;
	}
	if (!row)
		return NULL;
	step_past(&cursor->main, row, cursor->key);
	return &row->answer;
}

const struct rdmamap_answer *lookup_best(const struct snapshot *snapshot,
					 const struct lookup *lookup)
{
	struct lookup_cursor cursor = lookup_start(snapshot, lookup);

	return lookup_next(&cursor);
}

const struct rdmamap_answer *lookup_anything(const struct snapshot *snapshot,
					     const struct lookup *lookup)
{
	struct lookup wide = *lookup;

	wide.filter.flags |= LOOKUP_EVERYTHING;

	struct lookup_cursor cursor = lookup_start(snapshot, &wide);

	if (wide.filter.device)
		cursor.kinds |= 1U << SNAPSHOT_ROW_EXCLUDED_DEVICE;
	return lookup_next(&cursor);
}

int lookup_run(const struct snapshot *snapshot, const struct lookup *lookup,
	       struct rdmamap_answer *answers, size_t answer_size, size_t count)
{
	size_t found = 0;

	LOOKUP_FOR_EACH(answer, snapshot, lookup) {
		if (found++ >= count)
			continue;

		struct rdmamap_answer *to = (void *)((char *)answers + (found - 1) * answer_size);

		if (answer_size == sizeof(*answer))
			answer_copy(to, answer);
		else
			sized_write(to, answer_size, answer, sizeof(*answer));
		/*
		 * A link-local address with a scope means one netdev, even if others have it too.
		 */
		if (lookup->scope && answer_size > offsetof(struct rdmamap_answer, ambiguous))
			to->ambiguous = 0;
	}
	return (int)found;
}

int lookup_collect(const struct snapshot *snapshot, const struct lookup *lookup, answer_list *list)
{
	const size_t count = (size_t)lookup_run(snapshot, lookup, NULL, 0, 0);

	list->items = calloc(count + 1, sizeof(*list->items));
	if (!list->items)
		return -ENOMEM;
	list->count = count;
	list->capacity = count + 1;
	return lookup_run(snapshot, lookup, list->items, sizeof(*list->items), count);
}
