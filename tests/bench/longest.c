/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the slowest of many lookups on a default handle, made once a millisecond.
 *
 * Usage: longest ADDRESS NETDEV SECONDS
 *
 * It prints "LONGEST_NS LOOKUPS FAILED SCANNED". A lookup has failed unless its only answer is
 * ADDRESS on NETDEV.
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

	if (argc != 4 || rdmamap_open(&map, NULL))
		return 2;

	const struct sockaddr *address = SOCKADDR(argv[1]);

	for (const int64_t end = clock_now() + parse_int(argv[3]) * SECOND; clock_now() < end;
	     lookups++) {
		struct rdmamap_status status = { 0 };
		struct rdmamap_answer best;
		const int64_t start = clock_now();

		failed += rdmamap_lookup(map, address, &any, &best, 1) != 1 ||
			  strcmp(best.address, argv[1]) != 0 || strcmp(best.netdev, argv[2]) != 0;
		scanned +=
			rdmamap_status(map, &status) == 0 && status.source == RDMAMAP_SOURCE_SCAN;

		const int64_t took = clock_now() - start;

		longest = MAX(longest, took);
		poll(NULL, 0, 1);
	}
	printf("%jd %u %u %u\n", (intmax_t)longest, lookups, failed, scanned);
	return 0;
}
