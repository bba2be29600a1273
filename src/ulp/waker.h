/* SPDX-License-Identifier: BSD-2-Clause */
/* The descriptor that a listener or a worker gives its caller: a timer, uevents and one more. */
#ifndef ULP_WAKER_H
#define ULP_WAKER_H

#include <stdint.h>

struct waker {
	int fd;
	int timer;
	int uevents; /* negative where they cannot be had */
	int64_t due;
};

enum waker_cause {
	WAKER_TIME = 1 << 0,
	WAKER_DEVICES = 1 << 1, /* an RDMA device may have come or gone */
	WAKER_INPUT = 1 << 2,	/* the descriptor from waker_add() */
};

/* Call waker_close() even if it fails. */
int waker_open(struct waker *waker);
void waker_close(struct waker *waker);

int waker_add(const struct waker *waker, int fd);
/* Wakes at @due, by clock_now(), unless it is to wake sooner. INT64_MAX is never. */
void waker_wake_by(struct waker *waker, int64_t due);

/* Returns the causes that are pending, and clears the first two. Does not block. */
uint32_t waker_causes(struct waker *waker);

#endif
