/* SPDX-License-Identifier: BSD-2-Clause */
/* The public functions that look up local addresses, list answers and report the map's status. */
#include "snapshot/lookup.h"

#include <stdlib.h>

#include "lib/handle.h"
#include "query/run.h"
#include "snapshot/reason.h"

struct rdmamap_list {
	answer_list answers;
	size_t next;
};

/* On success the handle is locked, with as much of the map as @lookup needs. It gets @flags too. */
static int begin(struct rdmamap *map, struct lookup *lookup, const struct sockaddr *address,
		 const struct rdmamap_filter *filter, size_t filter_size, uint32_t flags,
		 struct error *error)
{
	const int err = map ? lookup_init(lookup, address, filter, filter_size) : -EINVAL;

	if (err)
		return error_wrap(error, err, "bad argument");
	lookup->filter.flags |= flags;
	return handle_lock_for(map, lookup_needs_crowd(lookup), error);
}

/* This is not inlined, so that its large variables cost the fast path nothing. */
__attribute__((noinline)) static int look_up(struct rdmamap *map, const struct sockaddr *address,
					     const struct rdmamap_filter *filter,
					     size_t filter_size, struct rdmamap_answer *answers,
					     size_t answer_size, size_t count)
{
	struct lookup lookup;
	struct error error;
	int result = count && !answers
			     ? -EINVAL
			     : begin(map, &lookup, address, filter, filter_size, 0, &error);

	if (result < 0)
		return result;
	result = lookup_run(&map->state->snapshot, &lookup, answers, answer_size, count);
	handle_unlock(map);
	return result;
}

/* The commonest question is an address with no filter, on a handle whose map is current. */
__attribute__((flatten)) int
rdmamap_lookup_sized(struct rdmamap *map, const struct sockaddr *address,
		     const struct rdmamap_filter *filter, size_t filter_size,
		     struct rdmamap_answer *answers, size_t answer_size, size_t count)
{
	struct ip_address wanted;
	int32_t scope;

	if (!map || !address || filter || !answers || answer_size != sizeof(*answers) ||
	    ip_from_sockaddr(&wanted, &scope, address) || scope)
		return look_up(map, address, filter, filter_size, answers, answer_size, count);

	struct handle_state *state = map->state;
	struct readers_slot *slot = readers_own_slot(&state->lock);
	const int found = readers_enter(&state->lock, slot) && handle_is_current(state)
				  ? lookup_run_plain(&state->snapshot, &wanted, answers, count)
				  : -1;

	readers_leave(slot);
	return found >= 0 ? found
			  : look_up(map, address, NULL, 0, answers, sizeof(*answers), count);
}

int rdmamap_is_local(struct rdmamap *map, const struct sockaddr *address,
		     enum rdmamap_transport *transport)
{
	struct lookup lookup;
	struct error error;
	const int err = address ? begin(map, &lookup, address, NULL, 0, LOOKUP_EVERYTHING, &error)
				: -EINVAL;

	if (transport)
		*transport = RDMAMAP_TRANSPORT_NONE;
	if (err)
		return err;

	const struct rdmamap_answer *best = lookup_best(&map->state->snapshot, &lookup);

	if (transport && best && answer_is_active(best))
		*transport = best->transport;
	handle_unlock(map);
	return best || ip_is_loopback(&lookup.address);
}

int rdmamap_why_sized(struct rdmamap *map, const struct sockaddr *address,
		      const struct rdmamap_filter *filter, size_t filter_size,
		      struct rdmamap_why *why, size_t why_size)
{
	struct rdmamap_why found = { 0 };
	struct lookup lookup;
	struct error error;

	if (!why)
		return -EINVAL;

	int result = begin(map, &lookup, address, filter, filter_size, LOOKUP_EVERYTHING, &error);

	if (result < 0) {
		why_set(&found, REASON_NO_MAP, "%s", error.text);
	} else {
		lookup.filter.flags = 0;
		result = lookup_run(&map->state->snapshot, &lookup, NULL, 0, 0);
		if (result == 0)
			why_of_lookup(&found, &map->state->snapshot, &lookup);
		handle_unlock(map);
	}
	sized_write(why, why_size, &found, sizeof(found));
	return result;
}

int rdmamap_list_open_sized(struct rdmamap *map, const struct sockaddr *address,
			    const struct rdmamap_filter *filter, size_t filter_size,
			    struct rdmamap_list **list)
{
	struct lookup lookup;
	struct error error;

	if (!list)
		return -EINVAL;
	*list = NULL;

	int result = begin(map, &lookup, address, filter, filter_size, 0, &error);

	if (result < 0)
		return result;

	struct rdmamap_list *fresh = calloc(1, sizeof(*fresh));

	result = fresh ? lookup_collect(&map->state->snapshot, &lookup, &fresh->answers) : -ENOMEM;
	handle_unlock(map);
	if (result < 0)
		rdmamap_list_close(fresh);
	else
		*list = fresh;
	return result;
}

static int select_answers(const struct snapshot *snapshot, const struct selector *selector,
			  uint32_t flags, answer_list *answers, struct rdmamap_why *why)
{
	struct list_member only;
	size_t kept = 0;
	int err = selector_run(selector, snapshot, flags & RDMAMAP_UNMAPPED, answers, why);

	if (!err && (flags & RDMAMAP_ONE_TARGET) &&
	    !list_take_only(&only, selector->target, snapshot))
		err = why_fail(why, -E2BIG, REASON_BAD_INPUT, "\"%.200s\" is a list",
			       selector->target);
	ARRAY_FOR_EACH(answer, *answers)
		if (answer_is_active(answer) || !answer->device[0] || (flags & RDMAMAP_ANY_STATE))
			answers->items[kept++] = *answer;
	answers->count = kept;
	return err ? err : (int)kept;
}

int rdmamap_select_sized(struct rdmamap *map, const char *const *terms, uint32_t flags,
			 struct rdmamap_list **list, struct rdmamap_why *why, size_t why_size)
{
	struct rdmamap_list *fresh = calloc(1, sizeof(*fresh));
	struct selector selector = { 0 };
	struct rdmamap_why found = { 0 };
	struct error error;
	int result = fresh ? selector_set_all(&selector, terms, &found) : -ENOMEM;

	if (!result && (!map || !list))
		result = why_fail(&found, -EINVAL, REASON_BAD_INPUT, "the map or the list is NULL");
	if (!result && (flags & ~(uint32_t)(LOOKUP_EVERYTHING | RDMAMAP_ONE_TARGET)))
		result = why_fail(&found, -EOPNOTSUPP, REASON_BAD_INPUT, "a flag is unknown");
	if (!result && (result = handle_lock(map, &error))) {
		why_set(&found, REASON_NO_MAP, "%s", error.text);
	} else if (!result) {
		result = select_answers(&map->state->snapshot, &selector, flags, &fresh->answers,
					&found);
		handle_unlock(map);
	}
	if (list)
		*list = result < 0 ? NULL : fresh;
	if (!list || result < 0)
		rdmamap_list_close(fresh);
	sized_write(why, why_size, &found, sizeof(found));
	return result;
}

int rdmamap_list_next_sized(struct rdmamap_list *list, struct rdmamap_answer *answer,
			    size_t answer_size)
{
	if (!list || !answer)
		return -EINVAL;
	if (list->next == list->answers.count)
		return 0;
	sized_write(answer, answer_size, &list->answers.items[list->next++], sizeof(*answer));
	return 1;
}

void rdmamap_list_close(struct rdmamap_list *list)
{
	if (list)
		free(list->answers.items);
	free(list);
}

int rdmamap_status_sized(struct rdmamap *map, struct rdmamap_status *status, size_t status_size)
{
	struct error error;
	const int err = map && status ? handle_lock_for(map, false, &error) : -EINVAL;

	if (err)
		return err;

	const struct snapshot_header *header = map->state->snapshot.header;
	const struct rdmamap_status found = {
		.source = map->state->page ? RDMAMAP_SOURCE_DAEMON : RDMAMAP_SOURCE_SCAN,
		.replay = (header->flags & SNAPSHOT_REPLAY) != 0,
		.generation = header->generation,
		.digest = header->digest,
	};

	handle_unlock(map);
	sized_write(status, status_size, &found, sizeof(found));
	return 0;
}
