/* SPDX-License-Identifier: BSD-2-Clause */
#undef _FORTIFY_SOURCE
#include "preload/messages.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "preload/next.h"

#define PREFIX "rdma-mapctl share: "

DEFINE_NEXT(write)

static char waiting[MESSAGES_SIZE];

void messages_add(const char *line)
{
	const int longest = (int)(sizeof(waiting) - sizeof(PREFIX "\n"));

	if (strlen(waiting) + strlen(line) > (size_t)longest)
		messages_drop();

	const size_t used = strlen(waiting);

	snprintf(waiting + used, sizeof(waiting) - used, PREFIX "%.*s\n", longest, line);
}

void messages_drop(void)
{
	waiting[0] = '\0';
}

size_t messages_take(char text[MESSAGES_SIZE])
{
	const size_t length = strlen(waiting);
	struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (!length || poll(&output, 1, 0) <= 0)
		return 0;
	memcpy(text, waiting, length + 1);
	messages_drop();
	return length;
}

/* The server may never write there itself, and must not die of it if nobody reads. */
void messages_write(const char *text, size_t length, const sigset_t *mask)
{
	sigset_t broken_pipe;
	sigset_t blocked;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	sigorset(&blocked, mask, &broken_pipe);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	if (next_write()(STDERR_FILENO, text, length) < 0 && errno == EPIPE)
		sigtimedwait(&broken_pipe, NULL, &(const struct timespec){ 0 });
}
