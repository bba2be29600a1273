/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps an open rdma_cm channel ready for a worker's next request, so that no client waits while
 * one is opened. A worker shares its reserve with its connections, which may be in other threads
 * and may outlive it.
 */
#ifndef ULP_RESERVE_H
#define ULP_RESERVE_H

struct reserve;

/* Returns an empty reserve with one user, or NULL if memory ran out. */
struct reserve *reserve_open(void);
/* Adds a user, and returns @reserve. */
struct reserve *reserve_share(struct reserve *reserve);
/* Removes a user. @reserve may be NULL. */
void reserve_close(struct reserve *reserve);

/* Opens a channel unless one is ready. If that fails, the reserve stays empty. */
void reserve_fill(struct reserve *reserve);
/* Returns the channel, which is now the caller's, or a negative number if none is ready. */
int reserve_take(struct reserve *reserve);

#endif
