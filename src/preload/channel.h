/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The program's event channels, by descriptor. One that is wrapped has an epoll descriptor under
 * its number, which is readable for offers too, and the kernel's channel under another.
 *
 * All but channel_is_known() need the lock. Failures are negative errno values.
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
	struct epoll_event event;
};

struct channel {
	int fd;
	int kernel_fd;	 /* @fd, until it is wrapped */
	dev_t node;	 /* of the kernel's */
	uint64_t serial; /* descriptors are used again, and this is not */
	uint32_t turn;	 /* counts events */
	ARRAY(struct channel_entry) entries;
};

/* Makes no system call, and is safe in a signal handler. */
bool channel_is_known(int fd);
struct channel *channel_find(int fd);

/* There must be none for @fd. Returns NULL if memory ran out. */
struct channel *channel_add(int fd);
/* Closes the kernel's channel if that is under a number of its own. */
void channel_remove(struct channel *channel);

int channel_wrap(struct channel *channel);
bool channel_is_wrapped(const struct channel *channel);
/* False if the program has closed it in a way that we do not see, such as close_range(). */
bool channel_is_intact(const struct channel *channel);

/* Follows a successful epoll_ctl(). @event is NULL if the entry was deleted. */
void channel_set_entry(struct channel *channel, int epoll, const struct epoll_event *event);

#endif
