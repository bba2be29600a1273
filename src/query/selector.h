/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A selector is a question as a user writes it: a target and filters. What a name means depends on
 * the map, so a selector is resolved again for each map.
 */
#ifndef QUERY_SELECTOR_H
#define QUERY_SELECTOR_H

#include "query/target.h"
#include "util/pattern.h"

/* A selector that is all zeros selects everything. The target and the names may be lists. */
struct selector {
	char target[512];
	char netdev[LIST_MEMBER_SIZE];
	char label[LIST_MEMBER_SIZE];
	char device[LIST_MEMBER_SIZE]; /* DEVICE[:PORT] */
	uint8_t gid[GID_BYTES];
	int32_t transport;
	int32_t gid_type;
	int32_t family;
	int32_t function;
	int32_t pkey;	   /* the partition, without the bit for membership */
	int32_t min_rate;  /* in Mb/s */
	char exclude[512]; /* patterns, addresses and subnets; each one given is added */
	bool has_gid;
	bool is_set;   /* true if a target or any filter was given */
	bool includes; /* true if a target or any filter but "exclude" was given */
};

/* Describes one member of a selector, under the name that the options and the socket both use. */
struct selector_key {
	const char *name;
	size_t offset;
	size_t size;
	const char *(*name_of)(int32_t choice); /* names the values of a choice */
	/* describes a valid value; NULL if any text is valid */
	const char *expected;
	bool (*parse)(void *to, const char *text); /* parses a value that is no choice or text */
	size_t member_size;			   /* for a list, the room for one of its members */
};

/* The keys: first the target, then the filters. The last entry has no name. */
extern const struct selector_key selector_keys[];

/* Returns NULL if no key has that name. */
const struct selector_key *selector_find_key(const char *name);
/*
 * Sets the member @name from its text. Fails with -EINVAL, or with -ENOENT if there is no such key.
 */
int selector_set(struct selector *selector, const char *name, const char *value,
		 struct error *error);

/*
 * Calls selector_set() for each name and value in @terms, which is NULL or ends with NULL. A
 * failure sets @why.
 */
int selector_set_all(struct selector *selector, const char *const *terms, struct rdmamap_why *why);

/*
 * Takes the next pattern from *@list, which starts as a selector's "exclude". Returns false at the
 * end.
 */
bool selector_next_exclusion(const char **list, char pattern[PATTERN_SIZE]);
bool selector_exclusion_matches(const char *pattern, const struct rdmamap_answer *answer);

/*
 * Fills in @selection, which then finds answers in any state that have a port. Returns 0; -ENOENT
 * if nothing can match in this map; or -EINVAL if the target is malformed or could mean two things.
 * A failure sets @why. A list in a filter matches any of its names. For a list of targets, use
 * query/run.h.
 */
int selector_resolve(const struct selector *selector, const struct snapshot *snapshot,
		     struct selection *selection, struct rdmamap_why *why);

#endif
