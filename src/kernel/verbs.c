/* SPDX-License-Identifier: BSD-2-Clause */
#include "kernel/verbs.h"

#include "util/error.h"

struct ibv_device *verbs_find(struct ibv_device **list, int32_t index)
{
	while (list && *list && ibv_get_device_index(*list) != index)
		list++;
	return list ? *list : NULL;
}

int verbs_open(int32_t index, struct ibv_context **verbs)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_device *device = verbs_find(list, index);

	*verbs = device ? ibv_open_device(device) : NULL;

	const int err = device || (!list && errno != ENOSYS) ? negative_errno() : -ENODEV;

	if (list)
		ibv_free_device_list(list);
	return *verbs ? 0 : err;
}

const char *verbs_strerror(int err)
{
	return err == -ENODEV ? "libibverbs does not list the device" : strerror(-err);
}
