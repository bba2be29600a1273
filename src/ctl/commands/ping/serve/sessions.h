/* SPDX-License-Identifier: BSD-2-Clause */
/* The connections of ping --serve: a bounded number, each with its own buffer, each for a while. */
#ifndef CTL_COMMANDS_PING_SERVE_SESSIONS_H
#define CTL_COMMANDS_PING_SERVE_SESSIONS_H

#include "ctl/commands/ping/common/message.h"
#include "ctl/commands/ping/common/queue_pair.h"

#define MOST_SESSIONS 32

struct session {
	struct queue_pair pair; /* closed while the place is free */
	uint32_t id;
	int64_t ends_at;
};

/* Start with the first two set and the rest zero. */
struct sessions {
	int channel;
	size_t limit; /* up to MOST_SESSIONS */
	int64_t served;
	int64_t next_complaint;
	struct session list[MOST_SESSIONS];
};

/* Accepts or rejects the connect request @id. */
void sessions_take(struct sessions *sessions, uint32_t id, const struct message *request);
/* Ends the session of @id, if there is one. */
void sessions_end(struct sessions *sessions, uint32_t id);
/* Ends those whose time is over at @now. Returns when the next one's is, or INT64_MAX. */
int64_t sessions_expire(struct sessions *sessions, int64_t now);

/* Rejects a request, with @message unless that is NULL, and destroys its id. */
void sessions_reject(int channel, uint32_t id, const struct message *message);

#endif
