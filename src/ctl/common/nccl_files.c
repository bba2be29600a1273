/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/common/nccl_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "diag/consumer.h"
#include "util/buffer.h"
#include "util/text.h"

#define MAX_FILE_SIZE (1 << 20)
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static int take_line(nccl_origins *origins, const char *path, char *line)
{
	const size_t length = strspn(line, NAME_CHARACTERS);
	struct nccl_origin origin;

	if (strncmp(line, "NCCL_", strlen("NCCL_")) != 0 || line[length] != '=')
		return 0;
	line[length] = '\0';
	if (getenv(line) || !TEXT_COPY(origin.variable, line))
		return 0;
	TEXT_COPY(origin.path, path);
	return ARRAY_APPEND(*origins, origin) || setenv(line, line + length + 1, 1) ? -ENOMEM : 0;
}

static int take_file(nccl_origins *origins, const char *directory, const char *name)
{
	struct buffer text = { 0 };
	char path[PATH_MAX];
	int err = 0;

	snprintf(path, sizeof(path), "%s%s", directory, name);
	if (buffer_read_file(&text, path, MAX_FILE_SIZE) == 0)
		for (char *rest = text.data, *line; !err && (line = strsep(&rest, "\n"));)
			err = take_line(origins, path, line);
	buffer_free(&text);
	return err;
}

int nccl_files_load(nccl_origins *origins, bool is_here)
{
	const char *named = variable_text("NCCL_CONF_FILE");
	const char *home = variable_text("HOME");
	int err = 0;

	if (named)
		err = take_file(origins, "", named);
	else if (home && is_here)
		err = take_file(origins, home, "/.nccl.conf");
	return err || !is_here ? err : take_file(origins, "", "/etc/nccl.conf");
}

void nccl_files_unload(nccl_origins *origins)
{
	ARRAY_FOR_EACH(origin, *origins)
		unsetenv(origin->variable);
	free(origins->items);
	*origins = (nccl_origins){ 0 };
}

const char *nccl_file_of(const nccl_origins *origins, const char *variable)
{
	ARRAY_FOR_EACH(origin, *origins)
		if (strcmp(origin->variable, variable) == 0)
			return origin->path;
	return NULL;
}
