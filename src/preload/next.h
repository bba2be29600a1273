/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions that this library stands in for. */
#ifndef PRELOAD_NEXT_H
#define PRELOAD_NEXT_H

#include <dlfcn.h>
#include <stdatomic.h>

/*
 * Defines next_NAME(), which returns the function that the program would call without us. It is
 * looked up early, since dlsym() is not for signal handlers; but another library's constructor may
 * come earlier still.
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

#endif
