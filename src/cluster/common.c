/* SPDX-License-Identifier: BSD-2-Clause */
/* Names hosts, builds findings with groups of hosts, and helps with sorted arrays. */
#include "cluster/common.h"

#include <stdio.h>
#include <sys/param.h>

#define POINT_TO_POINT_BITS 2

const char *const cluster_ids[] = {
#define FINDING(constant, id) [constant] = (id),
#include "cluster/findings.def"
#undef FINDING
#define HOST(name, ...) (name),
#define PORT(name, ...) (name),
#define LINK(name, ...) (name),
#define CONSUMER(name) (name),
#include "doctor/findings.def"
	NULL,
};

bool origin_init(struct origin *origin, const char *path, size_t line, const char *hostname)
{
	*origin =
		(struct origin){ .path = path ? strdup(path) : NULL, .hostname = strdup(hostname) };
	if (line && asprintf(&origin->place, "%s:%zu", path, line) < 0)
		origin->place = NULL;
	return origin->hostname && (!path || origin->path) && (!line || origin->place);
}

static int compare_hostnames(const void *left, const void *right)
{
	const struct origin *const *a = left;
	const struct origin *const *b = right;

	return strcmp((*a)->hostname, (*b)->hostname);
}

void origins_find_namesakes(origin_list *origins)
{
	SORT(*origins, compare_hostnames);
	for (size_t i = 1; i < origins->count; i++)
		if (compare_hostnames(&origins->items[i - 1], &origins->items[i]) == 0)
			origins->items[i - 1]->has_namesake = origins->items[i]->has_namesake =
				true;
}

const char *origin_name(const struct origin *origin)
{
	if (origin->hostname[0] && !origin->has_namesake)
		return origin->hostname;
	return origin->place ? origin->place : origin->path;
}

void origin_free(struct origin *origin)
{
	free(origin->path);
	free(origin->place);
	free(origin->hostname);
	*origin = (struct origin){ 0 };
}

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

bool grouping_is_split(const struct grouping *grouping)
{
	ARRAY_FOR_EACH(entry, grouping->entries)
		if (compare_buffers(&entry->value, &grouping->entries.items[0].value))
			return true;
	return false;
}

static int compare_entries(const void *left, const void *right)
{
	const struct grouping_entry *a = left;
	const struct grouping_entry *b = right;
	const int order = compare_buffers(&a->value, &b->value);

	return order ? order : COMPARE(a->position, b->position);
}

static int compare_groups(const void *left, const void *right)
{
	const struct finding_group *a = left;
	const struct finding_group *b = right;

	return a->hosts.count != b->hosts.count ? COMPARE(b->hosts.count, a->hosts.count)
						: compare_buffers(&a->value, &b->value);
}

static bool make_groups(struct grouping *grouping, struct finding *finding)
{
	struct finding_group *group = NULL;

	array_sort(grouping->entries.items, grouping->entries.count, sizeof(struct grouping_entry),
		   compare_entries);
	ARRAY_FOR_EACH(entry, grouping->entries) {
		if (!group || compare_buffers(&group->value, &entry->value)) {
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

struct finding *finding_from_words(struct findings *findings, struct finding_words words)
{
	struct finding *finding =
		finding_add(findings, cluster_ids[words.id], words.severity, "%s", words.subject);

	if (words.evidence)
		buffer_add_text(&finding->evidence, words.evidence);
	buffer_add_text(&finding->fix, words.fix);
	return finding;
}

void grouping_report(struct grouping *grouping, struct findings *findings,
		     struct finding_words words)
{
	grouping_finish(grouping, findings,
			grouping->entries.count ? finding_from_words(findings, words) : NULL);
}

void grouping_report_duplicate(struct grouping *grouping, struct findings *findings,
			       const char *address)
{
	const struct finding_words words = { ID_DUPLICATE_ADDRESS, SEVERITY_ERROR, address,
					     .fix = "Give each host its own address." };
	struct finding *finding = finding_from_words(findings, words);

	buffer_printf(&finding->evidence,
		      "%zu hosts have this address, on the netdevs below. Packets to it may reach "
		      "any of them.",
		      grouping->entries.count);
	grouping_finish(grouping, findings, finding);
}

size_t run_end(const void *items, size_t count, size_t item_size, size_t start,
	       item_comparison *compare)
{
	const char *base = items;
	size_t end = start + 1;

	while (end < count && compare(base + start * item_size, base + end * item_size) == 0)
		end++;
	return end;
}

size_t run_count(const void *items, size_t count, size_t item_size, item_comparison *compare)
{
	size_t runs = 0;

	for (size_t i = 0; i < count; i = run_end(items, count, item_size, i, compare))
		runs++;
	return runs;
}

int compare_sizes(const void *left, const void *right)
{
	return COMPARE(*(const size_t *)left, *(const size_t *)right);
}

int compare_buffers(const void *left, const void *right)
{
	return strverscmp(buffer_text(left), buffer_text(right));
}

int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;
	const int order = memcmp(&a->network, &b->network, sizeof(a->network));

	return order ? order : COMPARE(a->prefix_len, b->prefix_len);
}

bool range_is_point_to_point(const struct range *range)
{
	return (size_t)range->prefix_len + POINT_TO_POINT_BITS >= 8 * ip_length(&range->network);
}

size_t *sets_new(size_t count)
{
	size_t *parents = calloc(count + 1, sizeof(*parents));

	for (size_t i = 0; parents && i < count; i++)
		parents[i] = i;
	return parents;
}

size_t sets_find(size_t *parents, size_t member)
{
	while (parents[member] != member) {
		parents[member] = parents[parents[member]];
		member = parents[member];
	}
	return member;
}

void sets_join(size_t *parents, size_t one, size_t other)
{
	const size_t a = sets_find(parents, one);
	const size_t b = sets_find(parents, other);

	parents[MAX(a, b)] = MIN(a, b);
}
