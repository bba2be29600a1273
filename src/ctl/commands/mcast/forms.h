/* SPDX-License-Identifier: BSD-2-Clause */
/* The forms of mcast. Each writes text to @out, or members to @json if that is set. */
#ifndef CTL_COMMANDS_MCAST_FORMS_H
#define CTL_COMMANDS_MCAST_FORMS_H

#include "snapshot/why.h"
#include "ulp/eth/path.h"
#include "util/error.h"
#include "util/json_writer.h"

struct mcast {
	struct ip_address group;
	struct eth_found found;
	bool recorded;
	int64_t count;	 /* for a receiver, 0 means no limit */
	int64_t size;	 /* bytes */
	int64_t rate;	 /* messages a second; 0 means no limit */
	int64_t timeout; /* nanoseconds of silence */
	struct buffer *out;
	struct json_writer *json;
};

void mcast_show(const struct mcast *mcast);

/* These write their counts once they have joined. They fail, with @why, unless all went well. */
int mcast_send(const struct mcast *mcast, struct rdmamap_why *why);
int mcast_receive(const struct mcast *mcast, struct rdmamap_why *why);

/* Fails, with @why, where the port has no UD multicast. */
int mcast_check_ud(const struct mcast *mcast, struct rdmamap_why *why);

#endif
