/* SPDX-License-Identifier: BSD-2-Clause */
/* Waiting as the kernel's GET_EVENT does, which unlike poll() honours SA_RESTART. */
#ifndef PRELOAD_BLOCKING_H
#define PRELOAD_BLOCKING_H

/* Returns -EINTR after a signal that ends a wait; else 0, if @fd may be readable. It may be -1. */
int blocking_wait(int fd);

#endif
