/* SPDX-License-Identifier: BSD-2-Clause */
/* NCCL's configuration files, whose lines it takes as variables unless those are set already. */
#include <stdio.h>
#include <stdlib.h>

#include "ctl/commands/doctor/env_review.h"
#include "ctl/output/wrap.h"
#include "util/text.h"

#define MAX_FILE_SIZE (1 << 20)
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static void take_line(struct doctor *doctor, const char *path, char *line)
{
	const size_t length = strspn(line, NAME_CHARACTERS);
	struct doctor_origin origin;

	if (strncmp(line, "NCCL_", strlen("NCCL_")) != 0 || line[length] != '=')
		return;
	line[length] = '\0';
	if (getenv(line) || !TEXT_COPY(origin.variable, line))
		return;
	TEXT_COPY(origin.path, path);
	if (setenv(line, line + length + 1, 1) < 0 || ARRAY_APPEND(doctor->origins, origin))
		doctor->findings.failed = true;
}

static void take_file(struct doctor *doctor, const char *directory, const char *name)
{
	struct buffer text = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", directory, name);
	if (buffer_read_file(&text, path, MAX_FILE_SIZE) == 0)
		for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
			take_line(doctor, path, line);
	buffer_free(&text);
}

void review_load_files(struct doctor *doctor)
{
	const char *named = variable_text("NCCL_CONF_FILE");
	const char *home = variable_text("HOME");

	if (named)
		take_file(doctor, "", named);
	else if (home && doctor->is_here)
		take_file(doctor, home, "/.nccl.conf");
	if (doctor->is_here)
		take_file(doctor, "", "/etc/nccl.conf");
}

const char *review_file_of(const struct doctor *doctor, const char *variable)
{
	ARRAY_FOR_EACH(origin, doctor->origins)
		if (strcmp(origin->variable, variable) == 0)
			return origin->path;
	return NULL;
}

void review_unset(const struct doctor *doctor, struct finding *finding, const char *variable)
{
	const char *file = review_file_of(doctor, variable);

	if (!file) {
		buffer_printf(&finding->commands, "unset %s\n", variable);
		return;
	}
	buffer_printf(&finding->commands, "sed -i -- '/^%s=/d' ", variable);
	wrap_add_word(&finding->commands, file);
	buffer_add_text(&finding->commands, "\n");
}
