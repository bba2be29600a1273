/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/common/signals.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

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
