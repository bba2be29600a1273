/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Matches the patterns that exclude devices and netdevs. They are shell patterns with two
 * additions. Brackets that contain a comma list whole numbers, as in mlx5_[1,10-11]. A pattern that
 * is all in capitals also matches lower case.
 */
#ifndef UTIL_PATTERN_H
#define UTIL_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The code that reads a pattern refuses a longer one. */
#define PATTERN_SIZE 256

/*
 * Moves *@list to its next pattern and returns that pattern's length, or 0 at the end. White space
 * and commas separate patterns, except inside brackets.
 */
size_t pattern_next(const char **list);

/* An empty @name matches nothing. */
bool pattern_matches(const char *pattern, const char *name);
/* True if @pattern matches the device, or the port written as DEVICE:PORT or DEVICE/PORT. */
bool pattern_matches_port(const char *pattern, const char *device, int32_t port);

#endif
