/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * longest ADDRESS SECONDS: looks up on a default handle, once a millisecond. Prints "LONGEST_NS
 * LOOKUPS FAILED SCANNED".
 */
#include <poll.h>
#include <rdmamap.h>
#include <sys/param.h>

#include "race.h"

int main(int argc, char **argv)
{
	const struct rdmamap_filter any = { .flags = RDMAMAP_UNMAPPED };
	struct rdmamap *map = NULL;
	int64_t longest = 0;
	uint32_t lookups = 0;
	uint32_t failed = 0;
	uint32_t scanned = 0;

	if (argc != 3 || rdmamap_open(&map, NULL))
		return 2;

	const struct sockaddr *address = SOCKADDR(argv[1]);

	for (const int64_t end = clock_now() + parse_int(argv[2]) * SECOND; clock_now() < end;
	     lookups++) {
		struct rdmamap_status status = { 0 };
		const int64_t start = clock_now();

		failed += rdmamap_lookup(map, address, &any, NULL, 0) <= 0;
		scanned +=
			rdmamap_status(map, &status) == 0 && status.source == RDMAMAP_SOURCE_SCAN;

		const int64_t took = clock_now() - start;

		longest = MAX(longest, took);
		poll(NULL, 0, 1);
	}
	printf("%jd %u %u %u\n", (intmax_t)longest, lookups, failed, scanned);
	return 0;
}
