/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times a Lookup on the socket against a process that sends back the same bytes at once. Every
 * reply must be the same active answer, and contain the text EXPECTED.
 *
 * Usage: round_trips SOCKET ADDRESS EXPECTED
 */
#include <sys/un.h>
#include <unistd.h>

#include "race.h"

static char request[256];
static char reply[4096];
static char first_reply[sizeof(reply)];
static size_t request_size;
static ssize_t reply_size;
static int to_daemon;
static int pair[2];

static ssize_t exchange(int fd)
{
	return write(fd, request, request_size) < 0 ? -1 : read(fd, reply, sizeof(reply));
}

static bool gets_first_reply(int fd)
{
	return exchange(fd) == reply_size && memcmp(reply, first_reply, (size_t)reply_size) == 0;
}

static bool run_daemon(uint32_t turn)
{
	(void)turn;
	return gets_first_reply(to_daemon);
}

static bool run_bare(uint32_t turn)
{
	(void)turn;
	return gets_first_reply(pair[0]);
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (argc != 4)
		return 2;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
	request_size =
		1 +
		(size_t)snprintf(
			request, sizeof(request),
			"{\"method\":\"io.rdmamap.Lookup\",\"parameters\":{\"target\":\"%.50s\"}}",
			argv[2]);
	to_daemon = socket(AF_UNIX, SOCK_STREAM, 0);
	if (connect(to_daemon, (struct sockaddr *)&address, sizeof(address)) ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, pair))
		err(1, "%s", argv[1]);
	reply_size = exchange(to_daemon);
	if (reply_size <= 0 || !strstr(reply, "\"state\":\"active\"") || !strstr(reply, argv[3]))
		errx(1, "no active answer with %s: %s", argv[3], reply);
	memcpy(first_reply, reply, sizeof(reply));
	if (fork() == 0) {
		close(pair[0]);
		while (read(pair[1], request, sizeof(request)) > 0 &&
		       write(pair[1], reply, (size_t)reply_size) > 0)
			continue;
		_exit(0);
	}
	race(run_daemon, run_bare);
	return 0;
}
