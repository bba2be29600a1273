/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times a lookup while a second thread looks up too, first on the same handle and then on its own.
 *
 * Usage: threads DIRECTORY
 */
#include <pthread.h>
#include <rdmamap.h>
#include <stdatomic.h>

#include "race.h"

/* The host that lookup_native.py serves gives 10.1.0.N the GID index N. */
#define ADDRESS "10.1.0.7"
#define GID_INDEX 7

static struct rdmamap *shared;
static struct rdmamap *other;
static struct sockaddr_storage address;
static _Alignas(128) struct rdmamap *_Atomic rivals_handle;

static bool look_up(struct rdmamap *map)
{
	struct rdmamap_answer best;

	return rdmamap_lookup(map, (const struct sockaddr *)&address, NULL, &best, 1) == 1 &&
	       best.gid_index == GID_INDEX;
}

static void *rival(void *unused)
{
	while (look_up(rivals_handle))
		continue;
	errx(1, "the second thread has no answer");
	return unused;
}

static bool run_shared(uint32_t turn)
{
	if (turn == 0)
		rivals_handle = shared;
	return look_up(shared);
}

static bool run_apart(uint32_t turn)
{
	if (turn == 0)
		rivals_handle = other;
	return look_up(shared);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	parse_sockaddr(&address, ADDRESS);
	if (argc != 2 || rdmamap_open(&shared, argv[1]) || rdmamap_open(&other, argv[1]))
		return 2;
	rivals_handle = other;
	if (pthread_create(&thread, NULL, rival, NULL) != 0)
		return 2;
	race(run_shared, run_apart);
	return 0;
}
