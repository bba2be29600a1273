/* SPDX-License-Identifier: BSD-2-Clause */
/* Publishes the map in the runtime directory, as a snapshot and a status page. */
#ifndef MAPD_PUBLISHER_H
#define MAPD_PUBLISHER_H

#include <linux/futex.h>
#include <sys/stat.h>

#include "mapd/guard.h"
#include "snapshot/snapshot.h"
#include "util/clock.h"

#define PUBLISHER_LEASE (5 * SECOND)

struct publisher {
	const char *path;
	struct status_page *page; /* never NULL once it is open */
	/* The kernel follows this robust list to clear page->owner when the daemon dies. */
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
	struct guard guard;
	char crowd[CROWD_NAME_SIZE]; /* the name of the crowd's file, or empty if there is none */
	struct stat crowd_file;	     /* that file as it was written; all zeros to write it again */
	int directory;
	int lock;
	int status; /* -1 until the page is a file in the directory */
};

/*
 * Creates the directory if necessary, and locks it. Fails with -EBUSY if another daemon holds the
 * lock. Close the publisher even after a failure.
 */
int publisher_open(struct publisher *publisher, const char *path, struct error *error);
void publisher_close(struct publisher *publisher);

/* True if the directory still holds this daemon's files. */
bool publisher_is_intact(const struct publisher *publisher);
/* Creates and locks the directory again after it was deleted or emptied. Publish afterwards. */
int publisher_reopen(struct publisher *publisher, struct error *error);

/* Stops vouching for the files that someone wants to write to. Publish afterwards. */
void publisher_distrust_files(struct publisher *publisher);

/* Publishes @snapshot, with a lease from @current_at. On failure it withdraws the old map. */
int publisher_publish(struct publisher *publisher, const struct snapshot *snapshot,
		      int64_t current_at, struct error *error);
/* Records that the published map was still right at @current_at, a time from clock_coarse(). */
void publisher_renew_lease(struct publisher *publisher, int64_t current_at);
/* Records that the daemon is alive, and the offset between its monotonic and wall clocks. */
void publisher_beat(struct publisher *publisher);
/* Tells clients to stop trusting the published map. */
void publisher_withdraw(struct publisher *publisher);

#endif
