/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/groups.h"

#include <stdlib.h>
#include <string.h>

struct buffer *grouping_add(struct grouping *grouping, const char *host)
{
	struct grouping_entry *entry = ARRAY_ADD(grouping->entries);

	if (!entry) {
		grouping->failed = true;
		return &grouping->spare;
	}
	*entry = (struct grouping_entry){ .host = host, .position = grouping->entries.count };
	return &entry->value;
}

int grouping_compare(const void *left, const void *right)
{
	return strverscmp(buffer_text(left), buffer_text(right));
}

bool grouping_is_split(const struct grouping *grouping)
{
	ARRAY_FOR_EACH(entry, grouping->entries)
		if (grouping_compare(&entry->value, &grouping->entries.items[0].value))
			return true;
	return false;
}

static int compare_entries(const void *left, const void *right)
{
	const struct grouping_entry *a = left;
	const struct grouping_entry *b = right;
	const int order = grouping_compare(&a->value, &b->value);

	return order ? order : COMPARE(a->position, b->position);
}

static int compare_groups(const void *left, const void *right)
{
	const struct finding_group *a = left;
	const struct finding_group *b = right;

	return a->hosts.count != b->hosts.count ? COMPARE(b->hosts.count, a->hosts.count)
						: grouping_compare(&a->value, &b->value);
}

static bool make_groups(struct grouping *grouping, struct finding *finding)
{
	struct finding_group *group = NULL;

	array_sort(grouping->entries.items, grouping->entries.count, sizeof(struct grouping_entry),
		   compare_entries);
	ARRAY_FOR_EACH(entry, grouping->entries) {
		if (!group || grouping_compare(&group->value, &entry->value)) {
			group = ARRAY_ADD(finding->groups);
			if (!group)
				return false;
			buffer_add_text(&group->value, buffer_text(&entry->value));
		}
		if (ARRAY_APPEND(group->hosts, entry->host))
			return false;
	}
	array_sort(finding->groups.items, finding->groups.count, sizeof(*group), compare_groups);
	return true;
}

void grouping_finish(struct grouping *grouping, struct findings *findings, struct finding *finding)
{
	findings->failed |= grouping->failed || (finding && !make_groups(grouping, finding));
	ARRAY_FOR_EACH(entry, grouping->entries) {
		findings->failed |= entry->value.failed;
		buffer_free(&entry->value);
	}
	buffer_free(&grouping->spare);
	free(grouping->entries.items);
	*grouping = (struct grouping){ 0 };
}

const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}
