/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What each descriptor number was last seen to be. A program can close a number in ways that we do
 * not see, so this is a hint: it lets the calls on all other numbers pass without the lock.
 */
#ifndef PRELOAD_NUMBERS_H
#define PRELOAD_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

struct channel;

enum number_use {
	NUMBER_OTHER,
	NUMBER_CHANNEL,	  /* the program's descriptor of a channel, or its copy of that */
	NUMBER_OURS,	  /* one that we keep for a channel, and the program does not know */
	NUMBER_EPOLL_SET, /* one of the program's that watches a channel */
};

/* These three need no lock, and make no system call. */
enum number_use number_use(int fd);
/* False if no channel has this data in that epoll set. */
bool number_may_report(int epoll, uint64_t data);
/* No number from this one on has ever been noted. */
int numbers_end(void);

/* The rest need the lock. The first returns false if memory ran out. */
bool number_note(int fd, enum number_use use, struct channel *channel);
void number_note_epoll_set(int epoll, uint64_t data);
/* The channel that @fd was noted with, or NULL unless that was for this @use. */
struct channel *number_channel(int fd, enum number_use use);

#endif
