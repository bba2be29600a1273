/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/devices.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "kernel/verbs.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/text.h"

#define CHECK_INTERVAL SECOND
#define OFFER_INTERVAL (500 * MILLISECOND)

int devices_init(struct devices *devices, const struct rdmamap_callbacks *callbacks,
		 size_t callbacks_size, void *context)
{
	*devices = (struct devices){ 0 };
	if (callbacks &&
	    sized_read(&devices->callbacks, sizeof(*callbacks), callbacks, callbacks_size))
		return -E2BIG;
	devices->reporter = (struct reporter){ devices->callbacks.report, context };
	return 0;
}

static struct device *find_by_context(const struct devices *devices,
				      const struct ibv_context *verbs)
{
	struct device *device;

	for (device = devices->first; device; device = device->next)
		if (device->verbs == verbs)
			break;
	return device;
}

static struct device *find_by_index(const struct devices *devices, int32_t index)
{
	struct device *device;

	for (device = devices->first; device; device = device->next)
		if (device->index == index)
			break;
	return device;
}

static bool holds(struct ibv_context *const *list, const struct ibv_context *verbs)
{
	for (size_t i = 0; list && list[i]; i++)
		if (list[i] == verbs)
			return true;
	return false;
}

static struct device *add_device(struct devices *devices, struct ibv_context *verbs)
{
	struct device *device = calloc(1, sizeof(*device));

	if (!device || negotiate_query_limits(verbs, &device->limits)) {
		free(device);
		return NULL;
	}
	device->verbs = verbs;
	device->index = ibv_get_device_index(verbs->device);
	device->inode = verbs_inode(verbs);
	device->next = devices->first;
	devices->first = device;
	return device;
}

static void unlist(struct devices *devices, const struct device *device)
{
	struct device **place = &devices->first;

	while (*place != device)
		place = &(*place)->next;
	*place = device->next;
}

/* Returns @device if the caller has taken it, now or earlier. */
static const struct device *offer(const struct devices *devices, struct device *device)
{
	if (device && device->state == DEVICE_WAITING && clock_now() >= device->next_offer) {
		const int err =
			devices->callbacks.device_added
				? devices->callbacks.device_added(devices->reporter.context,
								  device->verbs, &device->data)
				: 0;

		if (err >= 0)
			device->state = DEVICE_READY;
		else if (!device->next_offer)
			reporter_say(&devices->reporter, err,
				     "Requests on %s are turned away until it can be set up: %s.",
				     TEXT_SHOWN(device->verbs->device->name), strerror(-err));
		device->next_offer = clock_now() + OFFER_INTERVAL;
	}
	return device && device->state == DEVICE_READY ? device : NULL;
}

/* A pin holds every device that there was when it was made, so it is renewed when one has gone. */
static bool renew_pin(struct device *device)
{
	struct ibv_context **pin = rdma_get_devices(NULL);
	const bool held = holds(pin, device->verbs);
	struct ibv_context **spare = held ? device->pin : pin;

	if (held)
		device->pin = pin;
	if (spare)
		rdma_free_devices(spare);
	return held;
}

static void borrow(struct devices *devices, struct ibv_context *verbs)
{
	struct device *device = add_device(devices, verbs);

	if (device && !renew_pin(device)) {
		unlist(devices, device);
		free(device);
		return;
	}
	offer(devices, device);
}

void devices_borrow_all(struct devices *devices)
{
	struct ibv_context **list = rdma_get_devices(NULL);

	for (size_t i = 0; list && list[i]; i++)
		if (!find_by_context(devices, list[i]))
			borrow(devices, list[i]);
	if (list)
		rdma_free_devices(list);
}

const struct device *devices_borrow(struct devices *devices, const struct ibv_context *verbs)
{
	if (!find_by_context(devices, verbs))
		devices_borrow_all(devices);
	return offer(devices, find_by_context(devices, verbs));
}

const struct device *devices_open(struct devices *devices, int32_t index)
{
	struct device *device = find_by_index(devices, index);

	if (device)
		return offer(devices, device);

	struct ibv_context *verbs;
	int err = verbs_open(index, &verbs);

	device = err ? NULL : add_device(devices, verbs);
	if (device)
		return offer(devices, device);
	if (!err) {
		err = negative_errno();
		ibv_close_device(verbs);
	}
	reporter_say(&devices->reporter, err,
		     "Cannot open RDMA device %d: %s. This process needs its node in "
		     "/dev/infiniband and its verbs provider.",
		     index, strerror(-err));
	return NULL;
}

/*
 * librdmacm closes the context of a removed device only if another device remains, and not while
 * any list from rdma_get_devices() names it. So the kernel's end is cut here, and librdmacm later
 * closes two harmless descriptors.
 */
static void cut_off(const struct ibv_context *verbs)
{
	const int blank = eventfd(0, EFD_CLOEXEC);

	if (blank < 0)
		return;
	dup3(blank, verbs->async_fd, O_CLOEXEC);
	dup3(blank, verbs->cmd_fd, O_CLOEXEC);
	close(blank);
}

static void forget(struct devices *devices, struct device *device)
{
	struct device *other;

	unlist(devices, device);
	if (!device->pin) {
		ibv_close_device(device->verbs);
	} else if (verbs_is_leaving(device->verbs, device->inode)) {
		cut_off(device->verbs);
		for (other = devices->first; other; other = other->next)
			renew_pin(other);
	}
	if (device->pin)
		rdma_free_devices(device->pin);
	free(device);
}

/* The callback may release any device that is leaving, so the list may change. */
static void dismiss(struct devices *devices, struct device *device)
{
	const bool in_use = device->state == DEVICE_READY && devices->callbacks.device_leaving;

	device->state = DEVICE_LEAVING;
	if (in_use)
		devices->callbacks.device_leaving(devices->reporter.context, device->verbs,
						  device->data);
	else
		forget(devices, device);
}

static struct device *next_to_dismiss(const struct devices *devices)
{
	struct device *device;

	for (device = devices->first; device; device = device->next)
		if (device->state != DEVICE_LEAVING &&
		    (devices->closing || verbs_is_leaving(device->verbs, device->inode)))
			break;
	return device;
}

void devices_check(struct devices *devices)
{
	struct device *device;

	while ((device = next_to_dismiss(devices)))
		dismiss(devices, device);
	for (device = devices->first; device; device = device->next)
		offer(devices, device);
}

int64_t devices_next_check(const struct devices *devices)
{
	return devices->first ? clock_now() + CHECK_INTERVAL : INT64_MAX;
}

int devices_release(struct devices *devices, const struct ibv_context *verbs)
{
	struct device *device = find_by_context(devices, verbs);

	if (!device || device->state != DEVICE_LEAVING)
		return -ENOENT;
	forget(devices, device);
	return 0;
}

void devices_close(struct devices *devices)
{
	devices->closing = true;
	devices_check(devices);
	while (devices->first)
		forget(devices, devices->first);
}

void device_complete_answer(const struct device *device, struct rdmamap_answer *answer)
{
	struct ibv_port_attr port;

	TEXT_COPY(answer->device, device->verbs->device->name);
	answer->max_qp_rd_atom = device->limits.max_qp_rd_atom;
	answer->max_qp_init_rd_atom = device->limits.max_qp_init_rd_atom;
	answer->transport = device->limits.transport;
	if (answer->transport == RDMAMAP_TRANSPORT_IB &&
	    !verbs_query_port(device->verbs, answer->port, &port) &&
	    port.link_layer == IBV_LINK_LAYER_ETHERNET)
		answer->transport = RDMAMAP_TRANSPORT_ROCE;
}
