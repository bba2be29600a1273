/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/numbers.h"

#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

#define PAGE_SLOTS 4096U
#define PAGES 16384U

struct number_slot {
	_Atomic enum number_use use;
	_Atomic uint64_t data_bits; /* of an epoll set: bit_of() each channel's data */
	struct channel *channel;
};

/* Pages are never freed, so they can be read without the lock. */
static struct number_slot *_Atomic pages[PAGES];
static atomic_int end;

static struct number_slot *slot_of(int fd)
{
	const uint32_t number = (uint32_t)fd;
	struct number_slot *page = number / PAGE_SLOTS < PAGES ? pages[number / PAGE_SLOTS] : NULL;

	return page ? &page[number % PAGE_SLOTS] : NULL;
}

/* Not by malloc(), since dup2() may be called in a signal handler. */
static struct number_slot *make_slot(int fd)
{
	const uint32_t index = (uint32_t)fd / PAGE_SLOTS;

	if (index < PAGES && !pages[index]) {
		void *page = mmap(NULL, PAGE_SLOTS * sizeof(struct number_slot),
				  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		pages[index] = page == MAP_FAILED ? NULL : page;
	}
	return slot_of(fd);
}

static uint64_t bit_of(uint64_t data)
{
	return UINT64_C(1) << ((data * UINT64_C(0x9e3779b97f4a7c15)) >> 58);
}

enum number_use number_use(int fd)
{
	const struct number_slot *slot = slot_of(fd);

	return slot ? slot->use : NUMBER_OTHER;
}

bool number_may_report(int epoll, uint64_t data)
{
	const struct number_slot *slot = slot_of(epoll);

	return slot && (slot->data_bits & bit_of(data));
}

int numbers_end(void)
{
	return end;
}

bool number_note(int fd, enum number_use use, struct channel *channel)
{
	struct number_slot *slot = make_slot(fd);

	if (!slot)
		return false;
	if (use != NUMBER_EPOLL_SET)
		slot->data_bits = 0;
	slot->channel = channel;
	slot->use = use;
	if (fd >= end)
		end = fd + 1;
	return true;
}

void number_note_epoll_set(int epoll, uint64_t data)
{
	if (number_note(epoll, NUMBER_EPOLL_SET, NULL))
		slot_of(epoll)->data_bits |= bit_of(data);
}

struct channel *number_channel(int fd, enum number_use use)
{
	const struct number_slot *slot = slot_of(fd);

	return slot && slot->use == use ? slot->channel : NULL;
}
