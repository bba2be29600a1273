/* SPDX-License-Identifier: BSD-2-Clause */
#include "snapshot/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "snapshot/format.h"
#include "util/error.h"

const char *runtime_dir_named(const char *option)
{
	const char *named = option && *option ? option : secure_getenv("RDMAMAP_RUNTIME_DIR");

	return named && *named ? named : NULL;
}

const char *runtime_dir_of(const char *option)
{
	const char *named = runtime_dir_named(option);

	return named ? named : RUNTIME_DEFAULT_DIR;
}

char *runtime_file(const char *directory, const char *name)
{
	char *path = NULL;

	return asprintf(&path, "%s/%s", directory, name) < 0 ? NULL : path;
}

int runtime_dir_pin(char **copy, const char *directory)
{
	char *here = directory[0] == '/' ? NULL : getcwd(NULL, 0);

	if (directory[0] != '/' && !here)
		return negative_errno();
	*copy = here ? runtime_file(here, directory) : strdup(directory);
	free(here);
	if (!*copy)
		return -ENOMEM;
	return strlen(*copy) < RUNTIME_DIR_SIZE ? 0 : -ENAMETOOLONG;
}
