/* SPDX-License-Identifier: BSD-2-Clause */
/* libibverbs' devices by the kernel's index, since it keeps a device's old name after a rename. */
#ifndef KERNEL_VERBS_H
#define KERNEL_VERBS_H

#include <infiniband/verbs.h>

/* @list may be NULL. NULL if the device is not in it. */
struct ibv_device *verbs_find(struct ibv_device **list, int32_t index);
/* Fails with -ENODEV if libibverbs does not list the device. */
int verbs_open(int32_t index, struct ibv_context **verbs);
/* A failure of verbs_open() in words. */
const char *verbs_strerror(int err);

#endif
