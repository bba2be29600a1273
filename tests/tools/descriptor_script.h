/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The lines of cm_script that do what servers do to their descriptors, with no thought of RDMA.
 *
 *	fds, writes COUNT, shut FD, exhaust   count; write elsewhere; close; use them all up
 *	clear HOW FIRST                       by close, closefrom, range or raw; dup2 replaces them
 *	clear restore FIRST                   replaces four numbers, and puts each back
 *	fill, files                           a file on each free number; whether each is whole
 *	clog, logged                          make standard error a full pipe; empty that
 *	unrelated                             epoll_wait() on that pipe
 */
#ifndef TESTS_TOOLS_DESCRIPTOR_SCRIPT_H
#define TESTS_TOOLS_DESCRIPTOR_SCRIPT_H

#include <dirent.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "listen_test.h"

#define IS(word, name) ((word) && !strcmp(word, name))
#define NUMBERS 32

/* This has the form of an rdma_cm command that needs no id. */
static const uint32_t like_a_command[8] = { 200, 24 | 4 << 16 };
static ino_t files[NUMBERS];
static int log_pipe[2];

static int number(const char *word)
{
	return word ? (int)strtol(word, NULL, 10) : 0;
}

static int count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	MUST(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

/* The writes come between two calls of getppid(), which mark the place for strace. */
static int write_elsewhere(int count)
{
	const int file = open("/dev/null", O_RDWR);

	getppid();
	for (int i = 0; i < count; i++)
		MUST(write(file, like_a_command, sizeof(like_a_command)) > 0);
	getppid();
	return close(file);
}

static int exhaust_descriptors(void)
{
	MUST(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 }));
	while (dup(STDIN_FILENO) >= 0)
		continue;
	return errno != EMFILE;
}

static void note_file(int fd)
{
	struct stat status;

	MUST(!fstat(fd, &status));
	files[fd] = status.st_ino;
}

static int replace_with_files(int first)
{
	for (int fd = first; fd < NUMBERS; fd++) {
		const int made = memfd_create("file", 0);
		const int file = fcntl(made, F_DUPFD, 2 * NUMBERS);

		MUST(!close(made) && dup2(file, fd) == fd);
		note_file(fd);
	}
	return 0;
}

/* This saves, replaces and restores a descriptor, as a shell does for a redirection. */
static int replace_and_restore(int first)
{
	for (int fd = first; fd < first + 4; fd++) {
		const int saved = fcntl(fd, F_DUPFD, NUMBERS);

		MUST(saved < 0 ||
		     (dup2(STDIN_FILENO, fd) == fd && dup2(saved, fd) == fd && !close(saved)));
	}
	return 0;
}

static int clear_descriptors(const char *how, int first)
{
	if (IS(how, "restore"))
		return replace_and_restore(first);
	if (IS(how, "dup2"))
		return replace_with_files(first);
#if __GLIBC_PREREQ(2, 34)
	if (IS(how, "raw"))
		return (int)syscall(SYS_close_range, first, ~0U, 0);
	if (IS(how, "range"))
		return close_range((unsigned int)first, ~0U, 0);
	if (IS(how, "closefrom")) {
		closefrom(first);
		return 0;
	}
#endif
	MUST(IS(how, "close"));
	for (int fd = first; fd < NUMBERS; fd++)
		close(fd);
	return 0;
}

static int fill_with_files(void)
{
	int fd;

	while ((fd = memfd_create("file", 0)) < NUMBERS)
		note_file(fd);
	return close(fd);
}

/* A file is whole if it is still under its number, and has only what is written to it here. */
static int check_files(FILE *out)
{
	struct stat status;

	fputs("damaged:", out);
	for (int fd = 0; fd < NUMBERS; fd++)
		if (files[fd] &&
		    (write(fd, like_a_command, sizeof(like_a_command)) < 0 || fstat(fd, &status) ||
		     status.st_ino != files[fd] || status.st_size != sizeof(like_a_command)))
			fprintf(out, " %d", fd);
	return 0;
}

static int clog_log(void)
{
	static const char page[4096];

	MUST(!pipe2(log_pipe, O_NONBLOCK));
	while (write(log_pipe[1], page, sizeof(page)) > 0)
		continue;
	return fcntl(log_pipe[1], F_SETFL, 0) || dup2(log_pipe[1], STDERR_FILENO) < 0;
}

static int read_log(FILE *out)
{
	for (char text[4096] = ""; read(log_pipe[0], text, sizeof(text) - 1) > 0;)
		for (const char *c = text; *c; c++)
			fputc(*c == '\n' ? '|' : *c, out);
	return 0;
}

static int wait_by_epoll(int fd, uint32_t flags, int timeout)
{
	struct epoll_event event = { .events = EPOLLIN | flags, .data.u64 = 0xfeed };
	const int epoll = epoll_create1(0);

	MUST(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));

	const int ready = flags ? epoll_pwait(epoll, &event, 1, timeout, NULL)
				: epoll_wait(epoll, &event, 1, timeout);

	close(epoll);
	return ready;
}

static int call_on_descriptors(FILE *out, char *const *words)
{
	if (IS(words[0], "fds"))
		return fprintf(out, "%d", count_descriptors()) < 0;
	if (IS(words[0], "writes"))
		return write_elsewhere(number(words[1]));
	if (IS(words[0], "shut"))
		return close(number(words[1]));
	if (IS(words[0], "exhaust"))
		return exhaust_descriptors();
	if (IS(words[0], "clear"))
		return clear_descriptors(words[1], number(words[2]));
	if (IS(words[0], "fill"))
		return fill_with_files();
	if (IS(words[0], "files"))
		return check_files(out);
	if (IS(words[0], "clog"))
		return clog_log();
	if (IS(words[0], "unrelated"))
		return wait_by_epoll(log_pipe[0], 0, 0) != 1;
	MUST(IS(words[0], "logged"));
	return read_log(out);
}

#endif
