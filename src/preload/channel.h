/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The program's event channels. One that is wrapped has an epoll descriptor under its number, which
 * is readable for offers too, and the kernel's channel under another. Every descriptor that we keep
 * for a channel is in that epoll set, and that is how we know that a number is still ours.
 *
 * All of these need the lock. Failures are negative errno values.
 */
#ifndef PRELOAD_CHANNEL_H
#define PRELOAD_CHANNEL_H

#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/types.h>

#include "util/array.h"

/* The channel's entry in one of the program's epoll sets. */
struct channel_entry {
	int epoll;
	int fd;
	struct epoll_event event;
};

struct channel {
	int fd;		 /* one of the program's numbers for it */
	int kernel_fd;	 /* -1 until it is wrapped */
	bool has_copies; /* the program has had several numbers for it */
	dev_t node;	 /* of the kernel's */
	uint64_t serial; /* numbers and this struct are used again, and this is not */
	uint32_t turn;	 /* counts events */
	ARRAY(struct channel_entry) entries;
	struct channel *next_unused;
};

/* The channel that @fd was last seen to be, or NULL. */
struct channel *channel_find(int fd);

/* There must be none for @fd. Returns NULL if memory ran out. */
struct channel *channel_add(int fd);
/* Closes the kernel's channel if that is under a number of its own. */
void channel_remove(struct channel *channel);
/* In a new child. */
void channel_reset_unused(void);

int channel_wrap(struct channel *channel);
bool channel_is_wrapped(const struct channel *channel);
/* Where its commands go. */
int channel_kernel_fd(const struct channel *channel);
/* Gives the kernel's channel another number, and leaves the old one open. */
int channel_move_kernel_fd(struct channel *channel);

/* Asks the kernel whether @fd is still this channel, with the kernel's own behind it. */
bool channel_is_at(const struct channel *channel, int fd);
bool channel_is_intact(const struct channel *channel);

/* Puts @fd, which is ours, into a wrapped channel's epoll set. A negative one has set errno. */
int channel_hold(struct channel *channel, int fd);
/* Asks the kernel whether @fd is still one of those. The channel must be intact. */
bool channel_holds(const struct channel *channel, int fd);

/* Follows a successful epoll_ctl(). @event is NULL if the entry was deleted. */
void channel_set_entry(struct channel *channel, int epoll, const struct epoll_event *event);

#endif
