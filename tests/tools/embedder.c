/* SPDX-License-Identifier: BSD-2-Clause */
/* embedder: librdmamap in a program that forks, has small stacks and many threads; line by line. */
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <rdmamap.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "words.h"

#define MAX_ANSWERS 256
#define PATIENCE 20 /* seconds */

static pthread_t background;
static _Atomic bool stop;
static _Atomic uint32_t rounds;
static struct sockaddr_storage target;

static int look_up_once(const struct rdmamap_filter *filter, struct rdmamap_answer *answers,
			size_t count)
{
	struct rdmamap *map = NULL;
	int result = rdmamap_open(&map, NULL);

	if (result == 0)
		result = rdmamap_lookup(map, filter->subnet ? NULL : (struct sockaddr *)&target,
					filter, answers, count);
	rdmamap_close(map);
	return result;
}

static const struct rdmamap_filter any = { .flags = RDMAMAP_UNMAPPED };

static void start(void *(*work)(void *))
{
	stop = false;
	rounds = 0;
	if (pthread_create(&background, NULL, work, NULL) != 0)
		errx(1, "no thread");
}

static void finish(void)
{
	stop = true;
	pthread_join(background, NULL);
}

/* Each new handle scans. */
static void *scan_on(void *unused)
{
	for (; !stop; rounds++)
		if (look_up_once(&any, NULL, 0) <= 0)
			errx(1, "no answer");
	return unused;
}

static bool has_device_open(void)
{
	DIR *directory = opendir("/proc/self/fd");
	bool found = false;

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		char file[128] = "";

		if (readlinkat(dirfd(directory), entry->d_name, file, sizeof(file) - 1) > 0)
			found |= strstr(file, "infiniband") != NULL;
	}
	if (directory)
		closedir(directory);
	return found;
}

/* forks ADDRESS COUNT: while a thread scans. Counts the children: "SOUND HOLDING STUCK". */
static void forks(char *const words[MAX_WORDS])
{
	uint32_t outcomes[3] = { 0 };

	parse_sockaddr(&target, words[0]);
	start(scan_on);
	for (int i = 0; i < parse_int(words[1]) && !outcomes[2]; i++) {
		const pid_t child = fork();
		int status = 0;

		if (child == 0) {
			alarm(PATIENCE);
			if (has_device_open())
				_exit(1);
			_exit(look_up_once(&any, NULL, 0) > 0 ? 0 : 2);
		}
		waitpid(child, &status, 0);
		outcomes[WIFEXITED(status) ? WEXITSTATUS(status) : 2]++;
	}
	finish();
	printf("%u %u %u", outcomes[0], outcomes[1], outcomes[2]);
}

static sigset_t go;

static void *look_up_when_told(void *unused)
{
	sigwaitinfo(&go, NULL);
	rounds = (uint32_t)look_up_once(&any, NULL, 0);
	return unused;
}

/* loading ADDRESS LIBRARY: a thread looks up once that library raises SIGUSR1. Prints the count. */
static void loading(char *const words[MAX_WORDS])
{
	parse_sockaddr(&target, words[0]);
	sigaddset(&go, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &go, NULL);
	start(look_up_when_told);
	if (!dlopen(words[1], RTLD_NOW))
		errx(1, "%s", dlerror());
	finish();
	printf("%u", rounds);
}

static void *ask_everything(void *result)
{
	const struct sockaddr *address = (struct sockaddr *)&target;
	struct rdmamap_answer *best = result;
	struct rdmamap_router *router = NULL;
	struct rdmamap_watch *watch = NULL;
	struct rdmamap *maps[3] = { 0 };
	static struct rdmamap_answer routed;
	static struct rdmamap_hop hop;

	/* Each kind of call gets a handle of its own, so that it has to scan. */
	if (rdmamap_open(&maps[0], NULL) || rdmamap_open(&maps[1], NULL) ||
	    rdmamap_open(&maps[2], NULL) || rdmamap_watch_open(maps[0], &watch) ||
	    rdmamap_router_open(maps[1], &router) ||
	    rdmamap_route(router, address, NULL, NULL, &routed, &hop, 1) < 0 ||
	    rdmamap_lookup(maps[2], address, &any, best, 1) <= 0)
		result = NULL;
	rdmamap_watch_close(watch);
	rdmamap_router_close(router);
	for (size_t i = 0; i < 3; i++)
		rdmamap_close(maps[i]);
	return result;
}

/* small ADDRESS KIB: looks up from a thread with KIB of stack. Prints "DEVICE RDMA_MTU". */
static void small(char *const words[MAX_WORDS])
{
	struct rdmamap_answer best;
	pthread_attr_t attributes;
	void *result = NULL;

	parse_sockaddr(&target, words[0]);
	if (pthread_attr_init(&attributes) ||
	    pthread_attr_setstacksize(&attributes, (size_t)parse_int(words[1]) << 10) ||
	    pthread_create(&background, &attributes, ask_everything, &best) ||
	    pthread_join(background, &result) || !result)
		errx(1, "no answer");
	printf("%s %d", best.device, best.rdma_mtu);
}

static void *chatter_on(void *unused)
{
	for (; !stop; rounds++) {
		flockfile(stderr);
		fprintf(stderr, "%d\n", fileno(stderr));
		funlockfile(stderr);
	}
	return unused;
}

/* chatter ADDRESS: while a thread writes "2" to stderr. Prints "RDMA_MTU LINES". */
static void chatter(char *const words[MAX_WORDS])
{
	struct rdmamap_answer best = { 0 };

	parse_sockaddr(&target, words[0]);
	start(chatter_on);
	look_up_once(&any, &best, 1);
	finish();
	printf("%d %u", best.rdma_mtu, rounds);
}

static struct rdmamap_filter subnet = { .flags = RDMAMAP_UNMAPPED | RDMAMAP_ANY_STATE,
					.subnet = (struct sockaddr *)&target };
static struct rdmamap_answer expected[MAX_ANSWERS];
static int expected_count;
static uint32_t wrong;

static void *compare_on(void *unused)
{
	static struct rdmamap_answer found[MAX_ANSWERS];
	const size_t kept = expected_count < MAX_ANSWERS ? (size_t)expected_count : MAX_ANSWERS;

	for (; !stop; rounds++)
		wrong += look_up_once(&subnet, found, MAX_ANSWERS) != expected_count ||
			 memcmp(found, expected, kept * sizeof(*found)) != 0;
	return unused;
}

/* steady ADDRESS PREFIX_LEN: prints how many answers the subnet has, and keeps asking for them. */
static void steady(char *const words[MAX_WORDS])
{
	parse_sockaddr(&target, words[0]);
	subnet.prefix_len = parse_int(words[1]);
	expected_count = look_up_once(&subnet, expected, MAX_ANSWERS);
	start(compare_on);
	printf("%d", expected_count);
}

/* verdict ROUNDS: ends "steady" after at least ROUNDS rounds. Prints how many saw another count. */
static void verdict(char *const words[MAX_WORDS])
{
	while (rounds < (uint32_t)parse_int(words[0]))
		usleep(1000);
	finish();
	printf("%u", wrong);
}

int main(void)
{
	static const struct request requests[] = {
		{ "forks", forks },
		{ "small", small },
		{ "loading", loading },
		{ "chatter", chatter },
		{ "steady", steady },
		{ "verdict", verdict },
		{ 0 },
	};

	return serve_requests(requests);
}
