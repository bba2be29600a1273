/* SPDX-License-Identifier: BSD-2-Clause */
#include "snapshot/runtime.h"

#include <limits.h>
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

int runtime_dir_pin(char **copy, const char *directory)
{
	char here[PATH_MAX] = "";
	char *path = NULL;

	if (directory[0] != '/' && !getcwd(here, sizeof(here)))
		return negative_errno();
	if (asprintf(&path, "%s%s%s", here, here[0] ? "/" : "", directory) < 0)
		return -ENOMEM;
	*copy = path;
	return strlen(path) < RUNTIME_DIR_SIZE ? 0 : -ENAMETOOLONG;
}
