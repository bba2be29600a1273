/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The program's rdma_cm event channels, and what each of its descriptors is.
 *
 * A channel that is wrapped has an epoll descriptor under the program's number, which becomes
 * readable for offers too. The kernel's channel is then under another number. Every descriptor that
 * we keep for a channel is in that epoll set, which is how we know that a number is still ours.
 *
 * Failures are negative errno values.
 */
#ifndef PRELOAD_CHANNEL_H
#define PRELOAD_CHANNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/types.h>

#include "util/array.h"

struct channel;

/*
 * What a descriptor number was last seen to be. A program can close a descriptor in ways that we do
 * not see, so this is only a hint. It lets calls on all other descriptors pass without the lock.
 */
enum number_use {
	NUMBER_OTHER,
	NUMBER_CHANNEL,	  /* the program's descriptor of a channel, or its copy of that */
	NUMBER_OURS,	  /* a descriptor that we keep for a channel, unknown to the program */
	NUMBER_EPOLL_SET, /* an epoll set of the program's that watches a channel */
};

/* The next three functions need no lock, and make no system call. */
enum number_use number_use(int fd);
/* Returns false if no channel is in that epoll set with this data. */
bool number_may_report(int epoll, uint64_t data);
/* Returns one more than the highest descriptor that has ever been noted. */
int numbers_end(void);

/* Notes what @fd is. Returns false if memory ran out. This and all that follows needs the lock. */
bool number_note(int fd, enum number_use use, struct channel *channel);
/* Returns the channel that @fd was noted with, or NULL unless it was noted with this @use. */
struct channel *number_channel(int fd, enum number_use use);

/* The channel's entry in one of the program's epoll sets. */
struct channel_entry {
	int epoll;
	int fd;
	struct epoll_event event;
};

struct channel {
	int fd;		 /* one of the program's descriptors for the channel */
	int kernel_fd;	 /* -1 until it is wrapped */
	bool has_copies; /* true if the program has ever duplicated its descriptor */
	dev_t node;	 /* the device number of the kernel's channel */
	uint64_t serial; /* unique, whereas descriptor numbers and this struct are reused */
	uint32_t turn;	 /* counts events */
	ARRAY(struct channel_entry) entries;
	struct channel *next_unused;
};

/* Returns the channel that @fd was last seen to be, or NULL. */
struct channel *channel_find(int fd);

/* Adds a channel for @fd, which must not have one. Returns NULL if memory ran out. */
struct channel *channel_add(int fd);
/* Forgets a channel. If it is wrapped, this also closes the kernel's channel behind it. */
void channel_remove(struct channel *channel);
/* Forgets the spare structs. Call it in a new child. */
void channel_reset_unused(void);

/*
 * Puts an epoll descriptor under the program's number, and moves the kernel's channel to another.
 */
int channel_wrap(struct channel *channel);
bool channel_is_wrapped(const struct channel *channel);
/* Returns the descriptor to which the channel's commands must be written. */
int channel_kernel_fd(const struct channel *channel);
/* Gives the kernel's channel another number, and leaves the old one open. */
int channel_move_kernel_fd(struct channel *channel);

/* Asks the kernel whether @fd still refers to this channel, with the kernel's channel behind it. */
bool channel_is_at(const struct channel *channel, int fd);
/* Calls channel_is_at() for the channel's own descriptor. */
bool channel_is_intact(const struct channel *channel);

/*
 * Adds @fd, which is ours, to a wrapped channel's epoll set. If @fd is negative, this fails with
 * the current errno.
 */
int channel_hold(struct channel *channel, int fd);
/* Asks the kernel whether @fd is still in the channel's epoll set. The channel must be intact. */
bool channel_holds(const struct channel *channel, int fd);

/* Records a successful epoll_ctl() of the program's. @event is NULL if the entry was deleted. */
void channel_set_entry(struct channel *channel, int epoll, const struct epoll_event *event);

#endif
