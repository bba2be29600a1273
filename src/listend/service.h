/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-listend's event loop. */
#ifndef LISTEND_SERVICE_H
#define LISTEND_SERVICE_H

#include "listend/declarations.h"

/* Serves until SIGTERM or SIGINT. @directory may be NULL. */
int service_run(const struct declarations *declarations, const char *directory,
		struct error *error);

#endif
