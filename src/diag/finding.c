/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the list of findings, and merges those that have one cause. */
#include "diag/finding.h"

#include <assert.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/sorted.h"
#include "util/text.h"

const char *const severity_names[] = { "error", "warning", "note" };

const char *findings_find_id(const struct findings *findings, const char *id)
{
	const char *const *known = findings->ids;

	while (*known && strcmp(*known, id) != 0)
		known++;
	return *known;
}

static bool ran_out_of_memory(const struct finding *finding)
{
	bool failed = finding->subject.failed || finding->evidence.failed || finding->fix.failed ||
		      finding->commands.failed || finding->cause.failed;

	ARRAY_FOR_EACH(group, finding->groups)
		failed |= group->value.failed;
	ARRAY_FOR_EACH(other, finding->others)
		failed |= other->failed;
	return failed;
}

static void finding_free(struct finding *finding)
{
	ARRAY_FOR_EACH(group, finding->groups) {
		buffer_free(&group->value);
		free(group->hosts.items);
	}
	free(finding->groups.items);
	ARRAY_FOR_EACH(other, finding->others)
		buffer_free(other);
	free(finding->others.items);
	buffer_free(&finding->subject);
	buffer_free(&finding->cause);
	buffer_free(&finding->evidence);
	buffer_free(&finding->fix);
	buffer_free(&finding->commands);
	*finding = (struct finding){ 0 };
}

bool findings_ignore(const struct findings *findings, const char *id, const char *subject)
{
	char one[2 * FINDING_SUBJECT_SIZE];

	snprintf(one, sizeof(one), "%s:%s", id, subject);
	return text_list_has(buffer_text(&findings->ignored), id) ||
	       text_list_has(buffer_text(&findings->ignored), one);
}

struct finding *finding_add(struct findings *findings, const char *id, enum severity severity,
			    const char *format, ...)
{
	char subject[FINDING_SUBJECT_SIZE];
	va_list arguments;

	assert(findings_find_id(findings, id));
	va_start(arguments, format);
	vsnprintf(subject, sizeof(subject), format, arguments);
	va_end(arguments);

	const bool ignored = findings_ignore(findings, id, subject);
	struct finding *finding = ignored ? NULL : ARRAY_ADD(findings->list);

	if (!finding) {
		findings->failed |= !ignored;
		finding = &findings->spare;
		finding_free(finding);
	}
	finding->id = id;
	finding->severity = severity;
	buffer_add_text(&finding->subject, subject);
	return finding;
}

static int compare_buffers(const struct buffer *a, const struct buffer *b)
{
	return strcmp(buffer_text(a), buffer_text(b));
}

static int compare_causes(const void *left, const void *right)
{
	const struct finding *a = left;
	const struct finding *b = right;
	int order = strcmp(a->id, b->id);

	order = order ? order : COMPARE(a->severity, b->severity);
	order = order ? order : compare_buffers(&a->cause, &b->cause);
	if (order || a->cause.length)
		return order;
	order = compare_buffers(&a->evidence, &b->evidence);
	return order ? order : compare_buffers(&a->fix, &b->fix);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* The subjects and the commands of the findings that have been merged into one. */
struct merger {
	void *subjects; /* these two are trees of tsearch(), which own their texts */
	void *commands;
	bool failed;
};

/* Adds a text to @tree. Returns true if it was not there. */
static bool remember(struct merger *merger, void **tree, const char *text, size_t length)
{
	char *copy = strndup(text, length);
	char *const *node = copy ? tsearch(copy, tree, compare_texts) : NULL;
	const bool is_new = node && *node == copy;

	merger->failed |= !node;
	if (!is_new)
		free(copy);
	return is_new;
}

/* Notes the commands of @finding, and adds those that are new to @list unless that is NULL. */
static void note_commands(struct merger *merger, const struct finding *finding, struct buffer *list)
{
	const char *line = buffer_text(&finding->commands);

	for (const char *end; (end = strchr(line, '\n')); line = end + 1)
		if (remember(merger, &merger->commands, line, (size_t)(end - line)) && list)
			buffer_add(list, line, (size_t)(end + 1 - line));
}

/* Returns true if the subject of @finding is new. */
static bool note_subject(struct merger *merger, const struct finding *finding)
{
	return remember(merger, &merger->subjects, buffer_text(&finding->subject),
			finding->subject.length);
}

/* Adds the subject and the commands of @from that are new, and frees @from. */
static void absorb(struct merger *merger, struct finding *into, struct finding *from)
{
	note_commands(merger, from, &into->commands);
	merger->failed |= ran_out_of_memory(from);
	if (note_subject(merger, from) && !merger->failed) {
		merger->failed = ARRAY_APPEND(into->others, from->subject);
		if (!merger->failed)
			from->subject = (struct buffer){ 0 };
	}
	finding_free(from);
}

/* Merges a group into its first finding, and leaves the others zeroed. Returns 0 or -ENOMEM. */
static int merge_group(struct sorted group)
{
	struct finding *first = group.items[0];
	struct merger merger = { 0 };

	note_commands(&merger, first, NULL);
	note_subject(&merger, first);
	for (size_t i = 1; i < group.count; i++)
		absorb(&merger, first, group.items[i]);
	tdestroy(merger.subjects, free);
	tdestroy(merger.commands, free);
	return merger.failed ? -ENOMEM : 0;
}

static void name_others(struct finding *finding)
{
	ARRAY_FOR_EACH(other, finding->others)
		buffer_printf(&finding->evidence, "%s%s",
			      other == finding->others.items ? " The same goes for " : ", ",
			      buffer_text(other));
	if (finding->others.count)
		buffer_add_text(&finding->evidence, ".");
}

void findings_merge(struct findings *findings)
{
	struct sorted sorted;
	size_t kept = 0;

	findings->failed |= SORTED_BUILD(&sorted, findings->list, NULL, compare_causes) != 0;
	for (struct sorted rest = sorted; rest.count;)
		findings->failed |= merge_group(sorted_take_group(&rest, compare_causes)) != 0;
	sorted_free(&sorted);
	ARRAY_FOR_EACH(finding, findings->list) {
		name_others(finding);
		if (finding->id)
			findings->list.items[kept++] = *finding;
	}
	findings->list.count = kept;
}

size_t findings_count(const struct findings *findings, enum severity severity)
{
	size_t count = 0;

	ARRAY_FOR_EACH(finding, findings->list)
		count += finding->severity == severity;
	return count;
}

bool findings_ran_out_of_memory(const struct findings *findings)
{
	bool failed = findings->failed || findings->ignored.failed;

	ARRAY_FOR_EACH(finding, findings->list)
		failed |= ran_out_of_memory(finding);
	return failed;
}

void findings_free(struct findings *findings)
{
	ARRAY_FOR_EACH(finding, findings->list)
		finding_free(finding);
	finding_free(&findings->spare);
	free(findings->list.items);
	buffer_free(&findings->ignored);
	*findings = (struct findings){ 0 };
}
