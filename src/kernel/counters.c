/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the error and drop counters of a port and its netdev from sysfs. */
#include "kernel/counters.h"

#include <dirent.h>
#include <stdbool.h>
#include <stdio.h>

#include "kernel/sysfs.h"

/* Each driver has its own counters, and only a counter's name tells whether it counts errors. */
static bool counts_trouble(const char *name)
{
	static const char *const words[] = { "err",	  "drop",   "discard", "timeout",
					     "retrans",	  "retry",  "out_of",  "nak",
					     "duplicate", "downed", "exceeded" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasestr(name, words[i]))
			return true;
	return false;
}

static int read_directory(counter_list *counters, const char *path, const char *netdev)
{
	DIR *directory = opendir(path);
	int err = 0;

	for (const struct dirent *file; directory && !err && (file = readdir(directory));) {
		struct counter counter;
		char text[32];

		if (!counts_trouble(file->d_name) ||
		    sysfs_read(text, sizeof(text), "%s/%s", path, file->d_name))
			continue;
		snprintf(counter.name, sizeof(counter.name), "%.15s%s%.63s", netdev,
			 *netdev ? "/" : "", file->d_name);
		counter.value = strtoull(text, NULL, 10);
		err = ARRAY_APPEND(*counters, counter);
	}
	if (directory)
		closedir(directory);
	return err;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct counter *)a)->name, ((const struct counter *)b)->name);
}

int counters_read(counter_list *counters, const char *device, int32_t port, const char *netdev)
{
	static const char *const kinds[] = { "counters", "hw_counters" };
	char path[256];
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(kinds); i++) {
		snprintf(path, sizeof(path), SYSFS_DEVICES "/%s/ports/%d/%s", device, port,
			 kinds[i]);
		err = read_directory(counters, path, "");
	}
	snprintf(path, sizeof(path), "/sys/class/net/%s/statistics", netdev);
	if (!err && *netdev)
		err = read_directory(counters, path, netdev);
	array_sort(counters->items, counters->count, sizeof(*counters->items), compare_names);
	return err;
}

void counters_keep_risen(counter_list *now, const counter_list *before)
{
	size_t kept = 0;

	ARRAY_FOR_EACH(counter, *now) {
		const struct counter *old = before->count
						    ? bsearch(counter, before->items, before->count,
							      sizeof(*counter), compare_names)
						    : NULL;

		if (old && counter->value > old->value) {
			counter->value -= old->value;
			now->items[kept++] = *counter;
		}
	}
	now->count = kept;
}
