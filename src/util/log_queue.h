/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Hands log entries to a thread that writes them, so that a reader who stalls holds up nothing
 * else. Standard error is shared with other processes, and cannot be made non-blocking.
 */
#ifndef UTIL_LOG_QUEUE_H
#define UTIL_LOG_QUEUE_H

#include <stddef.h>
#include <stdint.h>

/* Writes one entry, and may block. @dropped entries before it found no room. */
typedef void (*log_writer)(const char *entry, size_t size, uint64_t dropped);

/* Starts the thread. At exit(), what is queued gets a moment to go out. Returns 0 or a negative
 * errno. */
int log_queue_start(log_writer writer);
/* Copies @entry, or drops it if too much waits. */
void log_queue_add(const char *entry, size_t size);

#endif
