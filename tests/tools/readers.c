/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * readers DIRECTORY PROCESSES THREADS: look up without pause until standard input ends. Each line
 * of it brings "LOOKUPS NO_MAP WRONG MAPS". The caller keeps 10.0.0.1 on e0 and may do as it likes
 * with 10.1.0.0/16, as long as the label of each address there is "e0:" and its last number.
 */
#include <errno.h>
#include <pthread.h>
#include <rdmamap.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "words.h"

#define MAX_THREADS 16
#define SOME 8

static struct shared {
	_Atomic uint64_t lookups;
	_Atomic uint64_t no_map;
	_Atomic uint64_t wrong;
	_Atomic uint64_t maps;
	_Atomic bool stop;
} * shared;

static bool is_whole(const struct rdmamap_answer *answer)
{
	const uint8_t *bytes = answer->address_bytes;
	char address[RDMAMAP_ADDRESS_SIZE];
	char label[RDMAMAP_NETDEV_SIZE] = "e0";

	snprintf(address, sizeof(address), "%u.%u.%u.%u", bytes[0], bytes[1], bytes[2], bytes[3]);
	if (bytes[1])
		snprintf(label, sizeof(label), "e0:%u", bytes[3]);
	return strcmp(address, answer->address) == 0 && strcmp(label, answer->label) == 0 &&
	       strcmp(answer->netdev, "e0") == 0;
}

static void judge(int count, int least, const struct rdmamap_answer *answers)
{
	bool right = count >= least;

	for (int i = 0; i < count && i < SOME; i++)
		right &= is_whole(&answers[i]);
	shared->lookups++;
	if (count == -ESTALE)
		shared->no_map++;
	else if (!right)
		shared->wrong++;
}

static void *read_on(void *map)
{
	const struct sockaddr *steady = SOCKADDR("10.0.0.1");
	const struct rdmamap_filter any = { .flags = RDMAMAP_UNMAPPED };
	const struct rdmamap_filter changing = { .flags = RDMAMAP_UNMAPPED,
						 .subnet = SOCKADDR("10.1.0.0"),
						 .prefix_len = 16 };
	struct rdmamap_answer answers[SOME];
	struct rdmamap_status status = { 0 };

	while (!shared->stop) {
		const uint64_t before = status.digest;

		judge(rdmamap_lookup(map, steady, &any, answers, SOME), 1, answers);
		judge(rdmamap_lookup(map, NULL, &changing, answers, SOME), 0, answers);
		if (rdmamap_status(map, &status) == 0 && status.digest != before)
			shared->maps++;
	}
	return NULL;
}

static int run_process(const char *directory, int count)
{
	pthread_t threads[MAX_THREADS];
	struct rdmamap *map = NULL;

	/* The readers are many, and must not starve what they test. */
	if (setpriority(PRIO_PROCESS, 0, 19) < 0 || count > MAX_THREADS ||
	    rdmamap_open(&map, directory) < 0)
		return 1;
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, read_on, map) != 0)
			return 1;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}

int main(int argc, char **argv)
{
	int failed = 0;

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (argc != 4 || shared == MAP_FAILED)
		return 2;
	for (int i = 0; i < parse_int(argv[2]); i++) {
		if (fork() == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			_exit(run_process(argv[1], parse_int(argv[3])));
		}
	}
	for (int byte; (byte = getchar()) != EOF; fflush(stdout))
		if (byte == '\n')
			printf("%ju %ju %ju %ju\n", (uintmax_t)shared->lookups,
			       (uintmax_t)shared->no_map, (uintmax_t)shared->wrong,
			       (uintmax_t)shared->maps);
	shared->stop = true;
	for (int status; wait(&status) > 0;)
		failed |= status;
	return failed != 0;
}
