/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * libibverbs loads all its providers, some twenty, unless those that it has can serve every device.
 * That is more than half the time of a short program.
 */
#ifndef KERNEL_PROVIDERS_H
#define KERNEL_PROVIDERS_H

/*
 * Loads the providers of this host's devices beforehand, as far as they can be found. It does not
 * heed libibverbs' configuration, so it is not for a program that judges what others can open.
 */
void providers_preload(void);

#endif
