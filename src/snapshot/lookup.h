/* SPDX-License-Identifier: BSD-2-Clause */
/* Lookups in a snapshot. The library, the daemon and rdma-mapctl all answer with this code. */
#ifndef SNAPSHOT_LOOKUP_H
#define SNAPSHOT_LOOKUP_H

#include "snapshot/snapshot.h"
#include "util/array.h"
#include "util/sized.h"

/* These flags ask for answers in any state, whether or not they have a port. */
#define LOOKUP_EVERYTHING (RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED)

/* A question. One that is all zeros asks for every active answer. */
struct lookup {
	struct rdmamap_filter filter; /* its subnet member is not used */
	struct ip_address address;
	struct ip_address subnet;
	int32_t scope; /* the ifindex of a link-local address */
	/* The public struct rdmamap_filter does not have the conditions below. */
	bool by_partition; /* give a port one answer for each of its partitions */
	bool (*accepts)(const void *context, const struct rdmamap_answer *answer);
	const void *context;
};

extern const struct lookup lookup_everything;

/*
 * A lookup of the address @ip in any state, valid until the end of the enclosing block. An address
 * with no family selects every answer.
 */
#define LOOKUP_OF_ADDRESS(ip) \
	(&(const struct lookup){ .address = *(ip), .filter.flags = LOOKUP_EVERYTHING })

static inline struct lookup lookup_of_netdev(const char *name)
{
	return (struct lookup){ .filter = { .netdev = name, .flags = LOOKUP_EVERYTHING } };
}

/* Fills @lookup from the arguments of a public function. @address and @filter may be NULL. */
int lookup_init(struct lookup *lookup, const struct sockaddr *address,
		const struct rdmamap_filter *filter, size_t filter_size);

/* Stores the best @count answers, @answer_size bytes apart, and returns how many exist. */
int lookup_run(const struct snapshot *snapshot, const struct lookup *lookup,
	       struct rdmamap_answer *answers, size_t answer_size, size_t count);

/* Like lookup_run() for an address with no scope and no filter, but much faster. */
static inline int lookup_run_plain(const struct snapshot *snapshot,
				   const struct ip_address *address, struct rdmamap_answer *answers,
				   size_t count)
{
	const struct snapshot_row *rows = snapshot_row(snapshot, 0);
	const uint32_t row_count = snapshot->header->row_count;
	uint32_t next = *lookup_bucket(snapshot, SNAPSHOT_KEY_ADDRESS,
				       (struct lookup_key){ address->bytes, 16 });
	size_t found = 0;

	for (uint32_t steps_left = row_count; next < row_count && steps_left; steps_left--) {
		const struct rdmamap_answer *answer = &rows[next].answer;

		next = rows[next].next[SNAPSHOT_KEY_ADDRESS];
		if (answer->state != RDMAMAP_STATE_ACTIVE || !answer_has_address(answer, address))
			continue;
		if (found < count)
			answer_copy(&answers[found], answer);
		found++;
	}
	return (int)found;
}

/* A position in one image of a snapshot. */
struct lookup_position {
	const struct snapshot *image;
	uint32_t row;
	uint32_t steps_left; /* ends the walk if a crafted file has tied a chain into a loop */
};

/* A cursor walks the answers, best first, without copying them. */
struct lookup_cursor {
	const struct lookup *lookup;
	enum snapshot_key key; /* the chain to follow, or SNAPSHOT_KEY_COUNT for all rows */
	uint32_t kinds;	       /* a bit for each kind of row that counts */
	struct lookup_position main;
	struct lookup_position crowd;
};

/* True if @lookup can find an answer in the crowd. */
static inline bool lookup_needs_crowd(const struct lookup *lookup)
{
	return lookup->filter.flags & RDMAMAP_UNMAPPED;
}

struct lookup_cursor lookup_start(const struct snapshot *snapshot, const struct lookup *lookup);
/* Returns the next answer, which lives as long as the snapshot, or NULL at the end. */
const struct rdmamap_answer *lookup_next(struct lookup_cursor *cursor);

/* Declares @answer and points it at each answer in turn. "break" leaves the whole loop. */
#define LOOKUP_FOR_EACH(answer, snapshot, lookup)                                              \
	for (struct lookup_cursor cursor_ = lookup_start(snapshot, lookup), *once_ = &cursor_; \
	     once_; once_ = NULL)                                                              \
		for (const struct rdmamap_answer *(answer); ((answer) = lookup_next(&cursor_));)

/* True if @lookup would find @row. */
bool lookup_matches(const struct lookup *lookup, const struct snapshot_row *row);
/* True if @answer, which need not be in a snapshot, meets the conditions of @lookup. */
bool lookup_matches_answer(const struct lookup *lookup, const struct rdmamap_answer *answer);

/* Returns the best answer, or NULL if there is none. */
const struct rdmamap_answer *lookup_best(const struct snapshot *snapshot,
					 const struct lookup *lookup);
/*
 * Like lookup_best(), but it also finds inactive answers, addresses with no port and excluded
 * devices.
 */
const struct rdmamap_answer *lookup_anything(const struct snapshot *snapshot,
					     const struct lookup *lookup);

typedef ARRAY(struct rdmamap_answer) answer_list;

/* Fills an empty @list with every answer. Returns how many, or -ENOMEM. */
int lookup_collect(const struct snapshot *snapshot, const struct lookup *lookup, answer_list *list);

#endif
