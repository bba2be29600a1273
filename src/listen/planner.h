/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the kernel's listens equal to the plan, as the map changes and after failures. */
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
	bool broken;	     /* up, but to be made again */
	union {		     /* the owner's */
		void *pointer;
		uint32_t id;
	};
};

struct listen_set;

/* How a set's owner makes and ends listens. */
struct listen_ops {
	/* Sets the owner's member of @listen, and ibdev_index if it is bound to a device. */
	int (*open)(struct listen_set *set, struct kernel_listen *listen,
		    const struct sockaddr_storage *address, socklen_t length);
	void (*close)(struct listen_set *set, struct kernel_listen *listen);
	/* Closing rejects unread requests: reads them, or asks for time with false. Not on TCP. */
	bool (*drain)(struct listen_set *set);
	/* Unless NULL, in place of planner_advice(). The text may be stored in @room. */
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
	uint64_t digest; /* of the map that they were planned from */
	int64_t draining_since;
	uint32_t
		families_with_tcp; /* a bit for each whose wildcard found the port taken on iWARP */
	LIST_ENTRY(listen_set) link;
};

struct planner {
	struct map_copy copy;
	struct rdmamap_watch *watch;
	struct reporter reporter;
	LIST_HEAD(, listen_set) sets;
	int64_t due; /* when to call planner_update(), by clock_now() */
	int64_t retry_delay;
	bool map_missed; /* its absence has been reported */
};

int planner_open(struct planner *planner, struct rdmamap *map, struct reporter reporter);
/* Remove every set first. */
void planner_close(struct planner *planner);

/* Starts listening. Returns how many listens are up, or -EEXIST if another set overlaps. */
int planner_add(struct planner *planner, struct listen_set *set);
void planner_remove(struct listen_set *set);

/* Call when the watch is readable. Returns whether the map changed: an update is due then. */
bool planner_read_watch(struct planner *planner);
/* Has the next update, which is due at once, make @listen again. */
void planner_mark_broken(struct planner *planner, struct kernel_listen *listen);
/* Only iWARP takes a type of service from the listen, so only there is that made again for it. */
void planner_set_tos(struct planner *planner, struct listen_set *set, uint8_t tos);
void planner_update(struct planner *planner);

/* A wildcard listen that is not tried, since a TCP socket has its port and there is no map. */
bool planner_holds_back(const struct kernel_listen *listen);

/* The cause of a listen's negative status, and the way out. */
const char *planner_advice(int status);

#endif
