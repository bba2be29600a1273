/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/lag.h"

#include <sys/param.h>

#include "snapshot/status.h"
#include "util/log.h"

const char *lag_cause(const struct lag *lag)
{
	return lag->cause.text[0] ? lag->cause.text : "the host changes faster than it can be read";
}

void lag_check(struct lag *lag, struct status_page *page)
{
	const int64_t length = lag->since ? clock_now() - lag->since : 0;

	if (length < STATUS_FAR_BEHIND)
		return;
	if (!lag->longest) {
		page->times_behind++;
		log_print(LOG_WARNING,
			  "the map is %.1f s behind: %s; the last rebuild took %.0f ms",
			  (double)length / SECOND, lag_cause(lag),
			  (double)page->counters.last_rebuild_ns / MILLISECOND);
	}
	lag->longest = MAX(lag->longest, length);
}

void lag_set(struct lag *lag, struct status_page *page, int64_t since)
{
	lag_check(lag, page);
	lag->since = since;
	page->behind_since = since ? clock_read(CLOCK_REALTIME) - (clock_now() - since) : 0;
	if (since || !lag->longest)
		return;
	log_print(LOG_NOTICE, "the map is current again, and was up to %.1f s behind",
		  (double)lag->longest / SECOND);
	lag->longest = 0;
}
