/* SPDX-License-Identifier: BSD-2-Clause */
/* The one lookup, shared by the library, the daemon and rdma-mapctl. */
#ifndef SNAPSHOT_LOOKUP_H
#define SNAPSHOT_LOOKUP_H

#include "snapshot/snapshot.h"
#include "util/array.h"
#include "util/sized.h"

/* The flags for answers in any state, with a port or not. */
#define LOOKUP_EVERYTHING (RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED)

/* All zeros asks for every active answer. */
struct lookup {
	struct rdmamap_filter filter; /* its subnet member is not used */
	struct ip_address address;
	struct ip_address subnet;
	int32_t scope; /* the ifindex of a link-local address */
	/* Conditions that the library's filter does not have. */
	bool by_partition; /* a port has an answer for each of its partitions */
	bool (*accepts)(const void *context, const struct rdmamap_answer *answer);
	const void *context;
};

extern const struct lookup lookup_everything;

static inline struct lookup lookup_of_netdev(const char *name)
{
	return (struct lookup){ .filter = { .netdev = name, .flags = LOOKUP_EVERYTHING } };
}

/* From the library's arguments, either of which may be NULL. */
int lookup_init(struct lookup *lookup, const struct sockaddr *address,
		const struct rdmamap_filter *filter, size_t filter_size);

/* Stores the best @count answers, @answer_size bytes apart, and returns how many exist. */
int lookup_run(const struct snapshot *snapshot, const struct lookup *lookup,
	       struct rdmamap_answer *answers, size_t answer_size, size_t count);

/* The same for an address and no filter: the commonest question, without the other checks. */
int lookup_run_plain(const struct snapshot *snapshot, const struct ip_address *address,
		     int32_t scope, struct rdmamap_answer *answers, size_t answer_size,
		     size_t count);

/* Walks the answers, best first, without copying them. */
struct lookup_cursor {
	const struct snapshot *snapshot;
	const struct lookup *lookup;
	enum snapshot_key key; /* SNAPSHOT_KEY_COUNT for every row in turn */
	uint32_t row;
	uint32_t steps_left;
	uint32_t kinds; /* a bit for each kind of row that counts */
};

struct lookup_cursor lookup_start(const struct snapshot *snapshot, const struct lookup *lookup);
/* NULL at the end. The answer lives as long as the snapshot. */
const struct rdmamap_answer *lookup_next(struct lookup_cursor *cursor);

/* Declares @answer and points it at each in turn. "break" leaves the whole loop. */
#define LOOKUP_FOR_EACH(answer, snapshot, lookup)                                              \
	for (struct lookup_cursor cursor_ = lookup_start(snapshot, lookup), *once_ = &cursor_; \
	     once_; once_ = NULL)                                                              \
		for (const struct rdmamap_answer *(answer); ((answer) = lookup_next(&cursor_));)

bool lookup_matches(const struct lookup *lookup, const struct snapshot_row *row);

/* NULL if there is no answer. */
const struct rdmamap_answer *lookup_best(const struct snapshot *snapshot,
					 const struct lookup *lookup);
/* The best row in any state, with a port or not, an excluded device included; or NULL. */
const struct rdmamap_answer *lookup_anything(const struct snapshot *snapshot,
					     const struct lookup *lookup);

typedef ARRAY(struct rdmamap_answer) answer_list;

/* Fills an empty @list with every answer. Returns how many, or -ENOMEM. */
int lookup_collect(const struct snapshot *snapshot, const struct lookup *lookup, answer_list *list);

/* For the writer, which must chain rows as the reader looks for them. Length 0: no such key. */
struct lookup_key {
	const void *bytes;
	size_t length;
};

struct lookup_key lookup_key_of_answer(const struct rdmamap_answer *answer, enum snapshot_key key);
uint32_t *lookup_bucket(const struct snapshot *snapshot, enum snapshot_key key,
			struct lookup_key value);

#endif
