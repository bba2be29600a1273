/* SPDX-License-Identifier: BSD-2-Clause */
/* How soon events are followed by a rebuild: at once for a first one, less often in a storm. */
#ifndef MAPD_PACE_H
#define MAPD_PACE_H

#include "mapd/monitor.h"

#define PACE_NEVER INT64_MAX

/* All zeros is a daemon with nothing to do. Times are those of clock_now(). */
struct pace {
	uint32_t waiting; /* a bit for each kind of event that no rebuild has begun with */
	uint32_t taken;	  /* and for those that the present rebuild began with */
	struct {
		int64_t last_event;
		int64_t pause_end;
		int32_t streak; /* rebuilds in a row that such events overtook */
	} kinds[EVENT_KINDS];
};

void pace_note_events(struct pace *pace, uint32_t kinds, int64_t now);
void pace_begin_rebuild(struct pace *pace);
/* Note the events that came meanwhile first. */
void pace_end_rebuild(struct pace *pace, int64_t cost, int64_t now);

/* When the next rebuild is due, which may be long past; or PACE_NEVER. */
int64_t pace_due(const struct pace *pace);
bool pace_is_storm(const struct pace *pace);

#endif
