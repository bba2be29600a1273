/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The planner keeps the kernel's listens equal to the plan, as the map changes and after failures.
 */
#ifndef LISTEN_PLANNER_H
#define LISTEN_PLANNER_H

#include <sys/queue.h>

#include "listen/plan.h"
#include "listen/reporter.h"

#define PLANNER_NEVER INT64_MAX
#define PLANNER_DEFAULT_BACKLOG 256
#define PLANNER_ADVICE_SIZE 384

struct kernel_listen {
	struct plan_item item;
	int32_t status;	     /* as in struct rdmamap_listen */
	int32_t ibdev_index; /* -1 without a device */
	bool broken;	     /* it is up, but must be closed and opened again */
	union {		     /* for the owner's use */
		void *pointer;
		uint32_t id;
	};
};

struct listen_set;

/* The functions with which a set's owner opens and closes listens. */
struct listen_ops {
	/*
	 * Opens a listen. Sets its pointer or id, and its ibdev_index if it is bound to a device.
	 */
	int (*open)(struct listen_set *set, struct kernel_listen *listen,
		    const struct sockaddr_storage *address, socklen_t length);
	void (*close)(struct listen_set *set, struct kernel_listen *listen);
	/*
	 * Reads the waiting requests, which closing a listen would reject. Returns false if it
	 * needs more time. TCP does not use this.
	 */
	bool (*drain)(struct listen_set *set);
	/* If set, this replaces planner_advice(). It may store its text in @room. */
	const char *(*advise)(const struct listen_set *set, const struct kernel_listen *listen,
			      char room[PLANNER_ADVICE_SIZE]);
};

/* What one caller asked for, and the listens behind it. The owner sets the first six members. */
struct listen_set {
	const struct listen_ops *ops;
	void *owner;
	struct plan_target wanted;
	uint16_t port;
	int32_t backlog;
	bool tcp;
	uint8_t tos; /* from planner_set_tos(), or 0 */
	ARRAY(struct kernel_listen) listens;
	uint64_t digest; /* the digest of the map that the listens were planned from */
	int64_t draining_since;
	/* A bit for each address family whose wildcard listen found the TCP port taken on iWARP. */
	uint32_t families_with_tcp;
	LIST_ENTRY(listen_set) link;
};

struct planner {
	struct map_copy copy;
	struct rdmamap_watch *watch;
	struct reporter reporter;
	LIST_HEAD(, listen_set) sets;
	int64_t due; /* when to call planner_update(), by clock_now() */
	int64_t retry_delay;
	bool map_missed; /* true once a missing map has been reported */
};

int planner_open(struct planner *planner, struct rdmamap *map, struct reporter reporter);
/* Every set must have been removed before this is called. */
void planner_close(struct planner *planner);

/* Starts listening. Returns how many listens are up, or -EEXIST if another set overlaps. */
int planner_add(struct planner *planner, struct listen_set *set);
void planner_remove(struct listen_set *set);

/*
 * Call this when the watch is readable. Returns true if the map changed, and an update is then due.
 */
bool planner_read_watch(struct planner *planner);
/* Makes an update due at once, which closes @listen and opens it again. */
void planner_mark_broken(struct planner *planner, struct kernel_listen *listen);
/*
 * Sets the type of service. Only iWARP takes that from the listen, so only its listens are
 * reopened.
 */
void planner_set_tos(struct planner *planner, struct listen_set *set, uint8_t tos);
void planner_update(struct planner *planner);

/*
 * True for a wildcard listen that is not attempted, because a TCP socket has its port and there is
 * no map.
 */
bool planner_holds_back(const struct kernel_listen *listen);

/* Returns the cause of a listen's negative status, and how to fix it. */
const char *planner_advice(int status);

#endif
