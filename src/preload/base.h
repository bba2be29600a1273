/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What every part of librdmamap-preload uses: the real functions, the lock, the settings and
 * messages.
 */
#ifndef PRELOAD_BASE_H
#define PRELOAD_BASE_H

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "listen/selector.h"

/*
 * Defines next_NAME(), which returns the function that the program would call without us. A
 * constructor looks it up, since dlsym() is not safe in a signal handler. The first call does so
 * too, since another library's constructor may run before ours.
 */
#define DEFINE_NEXT(name)                                                            \
	static typeof(name) *next_##name(void)                                       \
	{                                                                            \
		static void *_Atomic known;                                          \
		void *function = atomic_load_explicit(&known, memory_order_relaxed); \
                                                                                     \
		if (!function)                                                       \
			known = function = dlsym(RTLD_NEXT, #name);                  \
		return (typeof(name) *)function;                                     \
	}                                                                            \
	__attribute__((constructor)) static void find_##name(void)                   \
	{                                                                            \
		next_##name();                                                       \
	}

/*
 * One lock guards all of this library's state, and nothing waits while holding it. The holder runs
 * no signal handler and cannot be cancelled. lock_release() restores errno to its value at
 * lock_take(), and writes the messages that are waiting.
 */
void lock_take(void);
void lock_release(void);

/* Frees the lock in a new child, where the thread that held it does not exist. */
void lock_reset(void);

/*
 * True if this thread holds the lock, which means that a call comes from us and not from the
 * program.
 */
bool lock_is_held(void);

struct preload_settings {
	struct share_settings share;
	char *directory;
	int status; /* a negative errno if the settings are bad; "error" then says why */
	struct error error;
};

/* Returns the settings, from the environment as it was when the program started. */
const struct preload_settings *settings_get(void);

/*
 * Prints a line on standard error, with control characters escaped. It never waits for the reader.
 */
void settings_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Drops the lines that wait for standard error. The caller holds the lock. */
void messages_drop(void);

#endif
