/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies the public structs, which grow at the end. A program that was built with another version
 * of the headers may pass a shorter or a longer struct than the library's own.
 */
#ifndef UTIL_SIZED_H
#define UTIL_SIZED_H

#include <errno.h>
#include <stdint.h>
#include <string.h>

/* Copies a result. Members that @from lacks become zero. @to may be NULL. */
static inline void sized_write(void *to, size_t to_size, const void *from, size_t from_size)
{
	if (!to)
		return;
	memcpy(to, from, to_size < from_size ? to_size : from_size);
	if (to_size > from_size)
		memset((char *)to + from_size, 0, to_size - from_size);
}

/*
 * Copies settings, none of which may be ignored. Fails with -E2BIG if @from sets a member that @to
 * lacks.
 */
static inline int sized_read(void *to, size_t to_size, const void *from, size_t from_size)
{
	for (size_t i = to_size; i < from_size; i++)
		if (((const uint8_t *)from)[i])
			return -E2BIG;
	sized_write(to, to_size, from, from_size);
	return 0;
}

#endif
