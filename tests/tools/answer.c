/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * answer [DIRECTORY]: prints whole answers, from a lookup or as a worker on a TCP port. It is also
 * built against the headers of release 0.1.0, so it names only the fields that those have.
 */
#include <poll.h>
#include <rdmamap/listen.h>
#include <unistd.h>

#include "words.h"

static struct rdmamap *map;
static struct rdmamap_worker *worker;
static const char *directory;

/* "ADDRESS NETDEV DEVICE GID_INDEX MAC", and then each 32-bit word that follows the MAC. */
static void print_answer(const struct rdmamap_answer *answer)
{
	const size_t known = offsetof(struct rdmamap_answer, mac) + sizeof(answer->mac);

	printf("%s %s %s %d %s", answer->address, answer->netdev,
	       answer->device[0] ? answer->device : "-", answer->gid_index, answer->mac);
	for (size_t at = known; at < sizeof(*answer); at += sizeof(int32_t)) {
		int32_t word;

		memcpy(&word, (const char *)answer + at, sizeof(word));
		printf(" %d", word);
	}
}

/* lookup ADDRESS */
static void lookup(char *const words[MAX_WORDS])
{
	struct rdmamap_answer best;
	const int count = rdmamap_lookup(map, SOCKADDR(words[0]), NULL, &best, 1);

	if (!print_error(count) && count)
		print_answer(&best);
}

/* join PORT: the worker connects only once it is asked for a request. */
static void join(char *const words[MAX_WORDS])
{
	const struct rdmamap_join wanted = { .protocol = RDMAMAP_PROTOCOL_TCP,
					     .port = parse_int(words[0]) };

	if (!print_error(rdmamap_worker_open(&worker, directory, &wanted, NULL, NULL)))
		printf("open");
}

/* Waits for the next request. */
static void next(char *const words[MAX_WORDS])
{
	struct pollfd readable = { .fd = rdmamap_worker_fd(worker), .events = POLLIN };
	struct rdmamap_request request;
	struct rdmamap_answer answer;
	int result = 0;

	(void)words;
	while (result == 0 && poll(&readable, 1, -1) > 0)
		result = rdmamap_worker_next(worker, &request, &answer);
	if (print_error(result) || !result)
		return;
	print_answer(&answer);
	close(request.socket);
}

/* chdir DIRECTORY */
static void change_directory(char *const words[MAX_WORDS])
{
	printf("%d", chdir(words[0]));
}

int main(int argc, char **argv)
{
	static const struct request requests[] = {
		{ "lookup", lookup },
		{ "join", join },
		{ "next", next },
		{ "chdir", change_directory },
		{ 0 },
	};

	directory = argc > 1 ? argv[1] : NULL;
	if (print_error(rdmamap_open(&map, directory)))
		return 1;

	const int result = serve_requests(requests);

	rdmamap_worker_close(worker);
	rdmamap_close(map);
	return result;
}
