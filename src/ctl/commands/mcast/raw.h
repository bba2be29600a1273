/* SPDX-License-Identifier: BSD-2-Clause */
/* Can this user have a raw packet queue pair on this port? Found out by making one. */
#ifndef CTL_COMMANDS_MCAST_RAW_H
#define CTL_COMMANDS_MCAST_RAW_H

#include <rdmamap.h>
#include <stdbool.h>

/* Each verdict is 1, 0, or -1 where it cannot be known. */
struct mcast_raw {
	int32_t device;
	int32_t user;
	char message[400];
};

/* With @recorded, nothing is asked of this host. */
void mcast_raw_probe(struct mcast_raw *raw, const struct rdmamap_answer *answer, bool recorded);

#endif
