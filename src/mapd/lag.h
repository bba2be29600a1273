/* SPDX-License-Identifier: BSD-2-Clause */
/* How far the map is behind the host, on the status page and in the log. */
#ifndef MAPD_LAG_H
#define MAPD_LAG_H

#include <stdbool.h>

#include "snapshot/format.h"
#include "util/error.h"

/* All zeros is a map that is current. Times are those of clock_now(). */
struct lag {
	int64_t since;	    /* when the oldest change came that the map lacks, or 0 */
	int64_t longest;    /* since the log said that it is behind; 0 if it has not */
	struct error cause; /* why something could not be read, or empty */
};

/* The map lacks what happened from @since on; 0 for nothing. */
void lag_set(struct lag *lag, struct status_page *page, int64_t since);
/* Logs it if that has become long. */
void lag_check(struct lag *lag, struct status_page *page);
const char *lag_cause(const struct lag *lag);

#endif
