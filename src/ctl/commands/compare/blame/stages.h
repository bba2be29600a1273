/* SPDX-License-Identifier: BSD-2-Clause */
/* The stages of an analysis. Each explains some of the open failures. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_STAGES_H
#define CTL_COMMANDS_COMPARE_BLAME_STAGES_H

#include "ctl/commands/compare/blame/analysis.h"

/* peers.c */
void blame_addresses(struct analysis *analysis);
void blame_servers(struct analysis *analysis);

/* down.c: what the hosts say themselves is down. */
void blame_down(struct analysis *analysis);

/* fabric.c */
void blame_crossings(struct analysis *analysis);
void blame_rails(struct analysis *analysis);
void blame_splits(struct analysis *analysis);

/* ends.c */
void blame_hosts(struct analysis *analysis);
void blame_ports(struct analysis *analysis);
/* The one partner of all its partners, as the server that many clients ping. */
void blame_hubs(struct analysis *analysis);
void blame_unreliable_ports(struct analysis *analysis);

/* routes.c */
void blame_routes(struct analysis *analysis);

/* rest.c: leaves nothing open. */
void blame_rest(struct analysis *analysis);

#endif
