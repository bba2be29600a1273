/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Parses a TARGET, or a list of them. A function that takes @why returns what selector_resolve()
 * returns, unless its comment says otherwise.
 */
#ifndef QUERY_TARGET_H
#define QUERY_TARGET_H

#include "snapshot/lookup.h"

#define SELECTOR_TARGET_SIZE 128

/* This is large enough for a host name. */
#define LIST_MEMBER_SIZE 256

struct selector;

/* A resolved selector. Its lookup points into it and into the selector, so do not copy it. */
struct selection {
	struct lookup lookup;
	struct mac_address mac;
	uint8_t gid[GID_BYTES];
	char device[RDMAMAP_DEVICE_SIZE];
	uint16_t service_port; /* the port of ADDRESS:PORT, or 0; no answer depends on it */
	/* Only query/selector.c and query/run.c use the members below. */
	char netdev[RDMAMAP_NETDEV_SIZE];
	char label[RDMAMAP_NETDEV_SIZE];
	const char *netdevs; /* lists, or NULL */
	const char *labels;
	const char *devices;
	const struct selector *selector;
	const struct snapshot *snapshot;
};

/*
 * True if @text, just as it is, names a netdev, an alias label, a device or a port, or is an
 * address whose scope is a netdev.
 */
bool target_is_name(const char *text, const struct snapshot *snapshot);

/*
 * Adds the conditions of @target to @selection. @target must not be a list, and must outlive
 * @selection.
 */
int target_resolve(const char *target, const struct snapshot *snapshot, struct selection *selection,
		   struct rdmamap_why *why);

/* Parses ADDRESS[%SCOPE][/LENGTH] into @lookup. If @snapshot is NULL, a scope is refused. */
int target_resolve_subnet(const char *text, const struct snapshot *snapshot, struct lookup *lookup,
			  struct rdmamap_why *why);

/*
 * Splits DEVICE, DEVICE:PORT or DEVICE/PORT. Returns the port, or -1 if none is given. @snapshot
 * may be NULL; if not, it tells whether a separator is part of a device's name.
 */
int32_t target_split_device(char name[SELECTOR_TARGET_SIZE], const char *text,
			    const struct snapshot *snapshot);
/* Adds DEVICE[:PORT] to the conditions of @selection, whether or not the device exists. */
int target_resolve_device(const char *text, const struct snapshot *snapshot,
			  struct selection *selection, struct rdmamap_why *why);

/* Parses ADDRESS[%SCOPE], with or without a port. @scope gets an ifindex, or 0. */
int target_resolve_address(const char *text, const struct snapshot *snapshot,
			   struct ip_address *address, int32_t *scope, struct rdmamap_why *why);

/*
 * A list is targets, peers or names, separated by commas. A name may itself contain a comma or
 * white space, so a text that names something in the map is never split or trimmed.
 */
struct list_member {
	char text[LIST_MEMBER_SIZE];
};

typedef ARRAY(struct list_member) member_list;

/* Stores the only member of @text, or returns false if it has several. */
bool list_take_only(struct list_member *member, const char *text, const struct snapshot *snapshot);

/*
 * Returns 0, or -EINVAL with @why set if a member is empty or the commas can be read in two ways.
 */
int list_check(const char *text, const struct snapshot *snapshot, struct rdmamap_why *why);

/*
 * Appends the members, of which there is at least one. Fails as list_check() does, or with -ENOMEM.
 */
int list_split(const char *text, const struct snapshot *snapshot, member_list *members,
	       struct rdmamap_why *why);

/* True if a list of DEVICE[:PORT] names that port. */
bool list_has_port(const char *list, const struct snapshot *snapshot, const char *device,
		   int32_t port);

#endif
