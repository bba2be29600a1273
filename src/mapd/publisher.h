/* SPDX-License-Identifier: BSD-2-Clause */
/* The runtime directory: its lock, the snapshot and the status page. */
#ifndef MAPD_PUBLISHER_H
#define MAPD_PUBLISHER_H

#include <linux/futex.h>

#include "snapshot/snapshot.h"
#include "util/clock.h"

#define PUBLISHER_LEASE (5 * SECOND)

struct publisher {
	const char *path;
	struct status_page *page; /* never NULL once it is open */
	/* Through these the kernel wipes out page->owner when the daemon dies. */
	struct robust_list_head robust_head;
	struct robust_list robust_entry;
	int directory;
	int lock;
	int status; /* -1 until the page is a file in the directory */
};

/* Makes the directory if need be, and locks it. -EBUSY: another daemon has. Close it either way. */
int publisher_open(struct publisher *publisher, const char *path, struct error *error);
void publisher_close(struct publisher *publisher);

/* Whether the directory still holds our files. */
bool publisher_is_intact(const struct publisher *publisher);
/* Takes the directory anew after it was deleted or emptied. Publish again afterwards. */
int publisher_reopen(struct publisher *publisher, struct error *error);

/* Puts @snapshot in place and renews the lease as of @current_at. If it fails, it withdraws. */
int publisher_publish(struct publisher *publisher, const struct snapshot *snapshot,
		      int64_t current_at, struct error *error);
/* Says that the published map was still right at @current_at, a time from clock_coarse(). */
void publisher_renew_lease(struct publisher *publisher, int64_t current_at);
/* Says that the daemon runs, and how its clock stands. */
void publisher_beat(struct publisher *publisher);
/* Tells clients to stop trusting the published map. */
void publisher_withdraw(struct publisher *publisher);

#endif
