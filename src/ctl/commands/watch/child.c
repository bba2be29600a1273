/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/watch/child.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/common/status.h"
#include "util/array.h"

#define CHILD_SIGNALLED 128

/* Not those that are ignored, as under nohup: blocking one would make it arrive. */
static sigset_t awaited_signals(void)
{
	static const int stopping[] = { SIGHUP, SIGINT, SIGTERM };
	struct sigaction action;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(stopping); i++)
		if (sigaction(stopping[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&signals, stopping[i]);
	return signals;
}

/* Not execvp(), which gives a file of an unknown format to a shell. */
static int start(pid_t *pid, char *const argv[], const sigset_t *mask)
{
	posix_spawnattr_t attributes;
	int err = posix_spawnattr_init(&attributes);

	if (err)
		return -err;
	posix_spawnattr_setsigmask(&attributes, mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	err = posix_spawnp(pid, argv[0], NULL, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	return -err;
}

/* Returns the last signal that asked this process to stop, or 0. */
static int await_end(pid_t pid, const sigset_t *signals, int *outcome)
{
	siginfo_t received;
	int stop = 0;

	while (waitpid(pid, outcome, WNOHANG) == 0) {
		if (sigwaitinfo(signals, &received) < 0 || received.si_signo == SIGCHLD)
			continue;
		stop = received.si_signo;
		/* A terminal has sent its interrupt to the command too. */
		if (stop != SIGINT || received.si_code != SI_KERNEL)
			kill(pid, stop);
	}
	return stop;
}

static int status_of(const char *name, int outcome)
{
	if (WIFSIGNALED(outcome))
		return fail(CHILD_SIGNALLED + WTERMSIG(outcome), "%s was ended by signal %d (%s)",
			    name, WTERMSIG(outcome), strsignal(WTERMSIG(outcome)));
	if (WEXITSTATUS(outcome))
		complain("%s failed with status %d", name, WEXITSTATUS(outcome));
	return WEXITSTATUS(outcome);
}

int child_run(char *const argv[])
{
	const sigset_t signals = awaited_signals();
	sigset_t before;
	int outcome = 0;
	pid_t pid = 0;

	/* If our parent left it ignored, the kernel would neither send it nor keep the status. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &before);

	const int err = start(&pid, argv, &before);
	const int stop = err ? 0 : await_end(pid, &signals, &outcome);

	sigprocmask(SIG_SETMASK, &before, NULL);
	if (stop) {
		raise(stop);
		_exit(CHILD_SIGNALLED + stop); /* a container's first process outlives that */
	}
	return err ? err : status_of(argv[0], outcome);
}
