/* SPDX-License-Identifier: BSD-2-Clause */
/* NCCL's configuration files, whose lines it takes as variables unless those are set already. */
#ifndef CTL_COMMON_NCCL_FILES_H
#define CTL_COMMON_NCCL_FILES_H

#include <limits.h>
#include <stdbool.h>

#include "util/array.h"

/* A variable that came from a file. */
struct nccl_origin {
	char variable[64];
	char path[PATH_MAX];
};

typedef ARRAY(struct nccl_origin) nccl_origins;

/*
 * Adds what the files set to our environment. Unless @is_here, only NCCL_CONF_FILE is read.
 * Returns 0 or -ENOMEM.
 */
int nccl_files_load(nccl_origins *origins, bool is_here);
/* Takes that out again, and frees @origins. */
void nccl_files_unload(nccl_origins *origins);
/* NULL unless @variable came from a file. */
const char *nccl_file_of(const nccl_origins *origins, const char *variable);

#endif
