/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Knows the cards that are too new for the providers in the static rdma-mapctl. Most providers take
 * every card of their kernel driver, even one whose queues they cannot use. A healthy path would
 * then seem to fail, so such a card counts as one without a provider.
 */
#include <infiniband/verbs.h>

#include "kernel/sysfs.h"
#include "util/array.h"
#include "util/linkage.h"

static const struct card_family {
	int32_t vendor;
	int32_t devices[6];
	int32_t first_release; /* of rdma-core */
} families[] = {
	/* Broadcom Thor 2 has other doorbells and another table for retransmission. */
	{ 0x14e4, { 0x1760, 0x1761, 0x1762, 0x1763, 0x1819, 0x181b }, 53 },
	/* Microsoft MANA got reliable queue pairs in 53, and a fix of their states in 57. */
	{ 0x1414, { 0x00b9, 0x00ba, 0x00c1 }, 57 },
	/* The kernel refuses to open an Intel IPU E2000 for an older irdma provider. */
	{ 0x8086, { 0x1452, 0x145c }, 64 },
};

bool linkage_card_is_too_new(const struct ibv_device *device)
{
	const int32_t vendor = sysfs_number("%s/device/vendor", device->dev_path);
	const int32_t id = sysfs_number("%s/device/device", device->dev_path);

	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		for (size_t j = 0; j < ARRAY_SIZE(families[i].devices); j++)
			if (vendor == families[i].vendor && id == families[i].devices[j])
				return RDMA_CORE_RELEASE < families[i].first_release;
	return false;
}
