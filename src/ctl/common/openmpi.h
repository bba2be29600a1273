/* SPDX-License-Identifier: BSD-2-Clause */
/* What the Open MPI on our PATH is told by our environment and by its files of MCA parameters. */
#ifndef CTL_COMMON_OPENMPI_H
#define CTL_COMMON_OPENMPI_H

#include <limits.h>
#include <stdbool.h>

#define OPENMPI_PREFIX "OMPI_MCA_"

struct openmpi_setting {
	char value[256];
	char origin[PATH_MAX]; /* a file, or "the environment" */
	bool is_from_file;
	bool overrides; /* the file beats the environment */
};

/* The setting of parameter @name that counts. Returns false if there is none. */
bool openmpi_read(struct openmpi_setting *setting, const char *name);
/* Whether a framework's list, such as "^ucx,ob1", leaves it @component. */
bool openmpi_allows(const char *list, const char *component);
/* Whether messages are kept from UCX, and by which setting. */
bool openmpi_avoids_ucx(struct openmpi_setting *pml);

#endif
