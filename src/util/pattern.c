/* SPDX-License-Identifier: BSD-2-Clause */
/* Matches the names of devices, ports and netdevs against the patterns in exclusion lists. */
#include "util/pattern.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

#define SEPARATORS TEXT_WHITE_SPACE ","
#define DIGITS "0123456789"

size_t pattern_next(const char **list)
{
	const char *end = *list += strspn(*list, SEPARATORS);

	while (*(end += strcspn(end, SEPARATORS "[")) == '[')
		end = strchr(end, ']') ? strchr(end, ']') : end + 1;
	return (size_t)(end - *list);
}

/* Returns the first bracket that holds a list of numbers, or NULL. */
static const char *find_numbers(const char *pattern)
{
	for (const char *open = pattern; (open = strchr(open, '[')); open++) {
		const size_t length = strspn(open + 1, DIGITS ", -");

		if (open[1 + length] == ']' && memchr(open + 1, ',', length))
			return open;
	}
	return NULL;
}

static bool numbers_hold(const char *list, long number)
{
	for (char *end = NULL; *list != ']'; list = end + strcspn(end, ",]")) {
		const long low = strtol(list + 1, &end, 10);
		const bool is_number = end != list + 1;
		const long high = *end == '-' ? strtol(end + 1, &end, 10) : low;

		if (is_number && low <= number && number <= high)
			return true;
	}
	return false;
}

static bool matches(const char *pattern, const char *name, int flags)
{
	const char *open = find_numbers(pattern);
	char head[PATTERN_SIZE];

	if (!open)
		return fnmatch(pattern, name, flags) == 0;
	for (const char *at = name; (at = strpbrk(at, DIGITS)); at += strspn(at, DIGITS)) {
		char before[PATTERN_SIZE];

		snprintf(head, sizeof(head), "%.*s", (int)(open - pattern), pattern);
		snprintf(before, sizeof(before), "%.*s", (int)(at - name), name);
		if (fnmatch(head, before, flags) == 0 && numbers_hold(open, strtol(at, NULL, 10)) &&
		    matches(strchr(open, ']') + 1, at + strspn(at, DIGITS), flags))
			return true;
	}
	return false;
}

/* Only a pattern in capitals ignores case, since a host can have both rocep1s0 and roceP2p1s0. */
bool pattern_matches(const char *pattern, const char *name)
{
	return *name && matches(pattern, name,
				strpbrk(pattern, "abcdefghijklmnopqrstuvwxyz") ? 0 : FNM_CASEFOLD);
}

bool pattern_matches_port(const char *pattern, const char *device, int32_t port)
{
	const char *separator = strpbrk(pattern, ":/");
	char name[PATTERN_SIZE];

	if (pattern_matches(pattern, device))
		return true;
	if (!separator || !*device)
		return false;
	snprintf(name, sizeof(name), "%s%c%d", device, strchr(pattern, ':') ? ':' : '/', port);
	return pattern_matches(pattern, name);
}
