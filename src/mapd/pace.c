/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/pace.h"

#include <sys/param.h>

#include "util/clock.h"

/* One change, such as a failover, is a short burst of events. What lasts longer is a storm. */
#define PROMPT_REBUILDS 3
#define FIRST_DELAY (4 * MILLISECOND)
/* A pause grows to so many times the cost of a rebuild, so only a large map falls far behind. */
#define DELAY_FOR_COST 40
#define LONGEST_DELAY (1500 * MILLISECOND)
/* So long without an event, and the storm is over. */
#define QUIET (50 * MILLISECOND)

void pace_note_events(struct pace *pace, uint32_t kinds, int64_t now)
{
	pace->waiting |= kinds;
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		if (kinds & EVENT_BIT(kind))
			pace->kinds[kind].last_event = now;
}

void pace_begin_rebuild(struct pace *pace)
{
	pace->taken = pace->waiting;
	pace->waiting = 0;
}

static int64_t pause_after(int32_t streak, int64_t cost)
{
	const int64_t longest = MIN(MAX(DELAY_FOR_COST * cost, QUIET), LONGEST_DELAY);
	int64_t delay = streak < PROMPT_REBUILDS ? 0 : FIRST_DELAY;

	for (int32_t i = PROMPT_REBUILDS; i < streak && delay < longest; i++)
		delay *= 4;
	return MIN(delay, longest);
}

void pace_end_rebuild(struct pace *pace, int64_t cost, int64_t now)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++) {
		int32_t *streak = &pace->kinds[kind].streak;

		if (pace->waiting & pace->taken & EVENT_BIT(kind))
			*streak += *streak < INT16_MAX;
		else
			*streak = 0;
		pace->kinds[kind].pause_end = now + pause_after(*streak, cost);
	}
}

int64_t pace_due(const struct pace *pace)
{
	int64_t due = PACE_NEVER;

	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		if (pace->waiting & EVENT_BIT(kind))
			due = MIN(due, MIN(pace->kinds[kind].pause_end,
					   pace->kinds[kind].last_event + QUIET));
	return due;
}

bool pace_is_storm(const struct pace *pace)
{
	for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
		if (pace->kinds[kind].streak >= PROMPT_REBUILDS)
			return true;
	return false;
}
