/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times a new handle, its first lookup and its closing, with one daemon against another. Both must
 * have ADDRESS. With "unmapped", the lookup also asks for addresses that have no port.
 *
 * Usage: handles DIRECTORY DIRECTORY ADDRESS [unmapped]
 */
#include <rdmamap.h>

#include "race.h"

static char **arguments;
static const struct sockaddr *address;
static const struct rdmamap_filter *filter;

static bool ask_anew(const char *directory)
{
	struct rdmamap_answer best;
	struct rdmamap *map = NULL;
	const bool found = rdmamap_open(&map, directory) == 0 &&
			   rdmamap_lookup(map, address, filter, &best, 1) == 1 &&
			   strcmp(best.address, arguments[3]) == 0;

	rdmamap_close(map);
	return found;
}

static bool ask_first(uint32_t turn)
{
	(void)turn;
	return ask_anew(arguments[1]);
}

static bool ask_second(uint32_t turn)
{
	(void)turn;
	return ask_anew(arguments[2]);
}

int main(int argc, char **argv)
{
	static const struct rdmamap_filter unmapped = { .flags = RDMAMAP_UNMAPPED };

	if (argc != 4 && argc != 5)
		return 2;
	arguments = argv;
	address = SOCKADDR(argv[3]);
	filter = argc == 5 ? &unmapped : NULL;
	race(ask_first, ask_second);
	return 0;
}
