/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the list of findings, and merges those that have one cause. */
#include "diag/finding.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static bool same_text(const struct buffer *a, const struct buffer *b)
{
	return strcmp(buffer_text(a), buffer_text(b)) == 0;
}

static bool have_one_cause(const struct finding *a, const struct finding *b)
{
	if (strcmp(a->id, b->id) != 0 || a->severity != b->severity ||
	    !same_text(&a->cause, &b->cause))
		return false;
	return a->cause.length ||
	       (same_text(&a->evidence, &b->evidence) && same_text(&a->fix, &b->fix));
}

static bool has_subject(const struct finding *finding, const struct buffer *subject)
{
	ARRAY_FOR_EACH(other, finding->others)
		if (same_text(other, subject))
			return true;
	return same_text(&finding->subject, subject);
}

static void add_new_lines(struct buffer *to, const char *lines)
{
	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
		if (!text_has_line(buffer_text(to), lines, (size_t)(end - lines)))
			buffer_add(to, lines, (size_t)(end + 1 - lines));
}

/* Returns whether memory had run out. */
static bool absorb(struct finding *into, struct finding *from)
{
	bool failed = ran_out_of_memory(from);

	add_new_lines(&into->commands, buffer_text(&from->commands));
	if (!failed && !has_subject(into, &from->subject)) {
		failed = ARRAY_APPEND(into->others, from->subject);
		if (!failed)
			from->subject = (struct buffer){ 0 };
	}
	finding_free(from);
	return failed;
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
	struct finding *all = findings->list.items;
	size_t kept = 0;

	for (size_t i = 0; i < findings->list.count; i++) {
		size_t first = 0;

		while (first < kept && !have_one_cause(&all[first], &all[i]))
			first++;
		if (first < kept)
			findings->failed |= absorb(&all[first], &all[i]);
		else
			all[kept++] = all[i];
	}
	findings->list.count = kept;
	ARRAY_FOR_EACH(finding, findings->list)
		name_others(finding);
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
