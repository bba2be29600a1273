/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/device_list.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_only_names(enum list_dialect dialect)
{
	return dialect == LIST_DEVICES || dialect == LIST_DEVICE_PREFIXES;
}

struct device_list device_list_read(const char *variable, enum list_dialect dialect)
{
	const char *value = variable ? getenv(variable) : NULL;
	struct device_list list = { variable, dialect, value ? value : "", false };

	list.negated = *list.items == '^' && !has_only_names(dialect);
	list.items += list.negated;
	if (dialect == LIST_PREFIXES && *list.items == '=') {
		list.dialect = LIST_EXACT;
		list.items++;
	}
	if (dialect == LIST_UCX && strcmp(list.items, "all") == 0)
		list.items = "";
	return list;
}

bool device_list_next(const struct device_list *list, const char **at, struct list_item *item)
{
	const bool only_names = has_only_names(list->dialect);

	*at += strspn(*at, only_names ? ", " : ",");
	if (!**at)
		return false;

	const size_t length = strcspn(*at, only_names ? ", " : ":,");
	const char *port = (*at)[length] == ':' ? *at + length + 1 : "";

	snprintf(item->name, sizeof(item->name), "%.*s", (int)length, *at);
	snprintf(item->port, sizeof(item->port), "%.*s", (int)strcspn(port, ":,"), port);
	*at += strcspn(*at, ",");
	return true;
}

/* @pattern may hold one range of numbers, as mlx5_[0-11] does. */
static bool matches_range(const char *pattern, const char *text)
{
	const size_t head = strcspn(pattern, "[");
	char *end = NULL;
	char *rest = NULL;

	if (!pattern[head])
		return strcmp(pattern, text) == 0;
	if (strncmp(pattern, text, head) != 0 || !isdigit((unsigned char)text[head]))
		return false;

	const long number = strtol(text + head, &rest, 10);

	return strtol(pattern + head + 1, &end, 10) <= number && *end == '-' &&
	       strtol(end + 1, &end, 10) >= number && *end == ']' && strcmp(end + 1, rest) == 0;
}

bool list_item_names(const struct list_item *item, enum list_dialect dialect, const char *device,
		     int32_t port)
{
	char number[16];

	if (dialect == LIST_UCX) {
		snprintf(number, sizeof(number), "%d", port);
		return matches_range(item->name, device) && matches_range(item->port, number);
	}
	if (item->port[0] && port >= 0 && strtol(item->port, NULL, 10) != port)
		return false;
	if (dialect == LIST_PREFIXES || dialect == LIST_DEVICE_PREFIXES)
		return strncmp(device, item->name, strlen(item->name)) == 0;
	return strcmp(device, item->name) == 0;
}

static bool any_names(const struct device_list *list, enum list_dialect dialect, const char *device,
		      int32_t port)
{
	struct list_item item;

	for (const char *at = list->items; device_list_next(list, &at, &item);)
		if (list_item_names(&item, dialect, device, port))
			return true;
	return false;
}

bool device_list_names(const struct device_list *list, const char *device, int32_t port)
{
	return any_names(list, list->dialect == LIST_UCX ? LIST_UCX : LIST_EXACT, device, port);
}

bool device_list_selects(const struct device_list *list, const char *device, int32_t port)
{
	return !*list->items || any_names(list, list->dialect, device, port) != list->negated;
}
