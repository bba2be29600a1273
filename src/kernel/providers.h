/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Speeds up the start of libibverbs. It loads all of its twenty or so providers, unless those that
 * are already loaded serve every device. That is more than half the run time of a short program.
 */
#ifndef KERNEL_PROVIDERS_H
#define KERNEL_PROVIDERS_H

#include <stdbool.h>
#include <stdint.h>

#include "util/buffer.h"

/* libibverbs holds the paths that it was built with as texts, which contain these parts. */
#define PROVIDER_PATTERN "lib%s-rdmav"
#define PROVIDER_CONFIGURATION "/libibverbs.d"

/* True if the program at @path was linked with its own copy of libibverbs, and is not this one. */
bool providers_are_inside(const char *path);

/* Returns the name of the provider for an enum rdma_driver_id, or NULL if it is not known. */
const char *providers_name(int32_t driver);

/*
 * Appends the providers that libibverbs is told to load, by the environment and by the files in
 * @directory. They are separated by colons or semicolons.
 */
void providers_list_configured(struct buffer *list, const char *directory);

/*
 * Loads the providers of this host's devices. It loads only those that libibverbs is configured to
 * load, and from the same files, so this process can open the same devices as any other.
 */
void providers_preload(void);

#endif
