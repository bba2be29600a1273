/* SPDX-License-Identifier: BSD-2-Clause */
/* The stages of an inquiry. Each explains some of the open failures. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_STAGES_H
#define CTL_COMMANDS_COMPARE_BLAME_STAGES_H

#include "ctl/commands/compare/blame/inquiry.h"

/* down.c: what the hosts say themselves is down. */
void blame_down(struct inquiry *inquiry);

/* fabric.c */
void blame_crossings(struct inquiry *inquiry);
void blame_rails(struct inquiry *inquiry);
void blame_splits(struct inquiry *inquiry);

/* ends.c */
void blame_hosts(struct inquiry *inquiry);
void blame_ports(struct inquiry *inquiry);
/* The one partner of all its partners, as the server that many clients ping. */
void blame_hubs(struct inquiry *inquiry);
void blame_unreliable_ports(struct inquiry *inquiry);

/* rest.c; the second leaves nothing open. */
void blame_routes(struct inquiry *inquiry);
void blame_rest(struct inquiry *inquiry);

#endif
