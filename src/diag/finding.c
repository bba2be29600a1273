/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/finding.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

bool findings_know(const struct findings *findings, const char *id)
{
	for (const char *const *known = findings->ids; *known; known++)
		if (strcmp(*known, id) == 0)
			return true;
	return false;
}

/* Returns whether memory had run out. */
static bool finding_free(struct finding *finding)
{
	bool failed = finding->subject.failed || finding->evidence.failed || finding->fix.failed ||
		      finding->commands.failed;

	ARRAY_FOR_EACH(group, finding->groups) {
		failed |= group->value.failed;
		buffer_free(&group->value);
		free(group->hosts.items);
	}
	free(finding->groups.items);
	buffer_free(&finding->subject);
	buffer_free(&finding->evidence);
	buffer_free(&finding->fix);
	buffer_free(&finding->commands);
	*finding = (struct finding){ 0 };
	return failed;
}

struct finding *finding_add(struct findings *findings, const char *id, enum severity severity,
			    const char *format, ...)
{
	const bool ignored = text_list_has(buffer_text(&findings->ignored), id);
	struct finding *finding = ignored ? NULL : ARRAY_ADD(findings->list);
	char subject[256];
	va_list arguments;

	assert(findings_know(findings, id));
	if (!finding) {
		findings->failed |= !ignored;
		finding = &findings->spare;
		finding_free(finding);
	}
	va_start(arguments, format);
	vsnprintf(subject, sizeof(subject), format, arguments);
	va_end(arguments);
	finding->id = id;
	finding->severity = severity;
	buffer_add_text(&finding->subject, subject);
	return finding;
}

bool findings_free(struct findings *findings)
{
	bool failed = findings->failed || findings->ignored.failed;

	ARRAY_FOR_EACH(finding, findings->list)
		failed |= finding_free(finding);
	finding_free(&findings->spare);
	free(findings->list.items);
	buffer_free(&findings->ignored);
	*findings = (struct findings){ 0 };
	return failed;
}
