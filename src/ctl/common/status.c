/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints a command's output and messages, and lets it report before a signal ends it. */
#include "ctl/common/status.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "util/text.h"

void complain(const char *format, ...)
{
	char message[2048];
	char shown[sizeof(message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fflush(stdout);
	fprintf(stderr, "rdma-mapctl: %s\n",
		text_escape(shown, sizeof(shown), message, TEXT_PRINTABLE));
}

void complain_of_lines(const char *before, const struct buffer *lines, const char *after)
{
	for (const char *line = buffer_text(lines); *line;) {
		const size_t length = strcspn(line, "\n");

		complain("%s%.*s%s", before, (int)length, line, after);
		line += length + (line[length] != '\0');
	}
}

int print_buffer(struct buffer *text, int status)
{
	const bool failed = text->failed;

	if (!failed)
		fwrite(buffer_text(text), 1, text->length, stdout);
	buffer_free(text);
	return failed ? fail_out_of_memory() : status;
}

#define STATUS_OF_SIGNAL 128

static sigset_t stopping_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	return signals;
}

int signals_open(void)
{
	const sigset_t signals = stopping_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

void signals_die(int fd)
{
	const sigset_t signals = stopping_signals();
	struct signalfd_siginfo received;
	const int number =
		read(fd, &received, sizeof(received)) > 0 ? (int)received.ssi_signo : SIGINT;

	fflush(stdout);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	raise(number);
	_exit(STATUS_OF_SIGNAL + number);
}
