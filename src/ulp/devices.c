/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tells a listener's or a worker's caller about devices that come and go, and wakes it when there
 * is work.
 */
#include "ulp/devices.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "kernel/uevent.h"
#include "kernel/verbs.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"
#include "util/text.h"

#define CHECK_INTERVAL SECOND
#define OFFER_INTERVAL (500 * MILLISECOND)

/* The devices. */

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

/*
 * Offers @device to the caller's device_added() if that is due. Returns it if the caller has
 * accepted it, now or earlier.
 */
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

/*
 * A pin is a list from rdma_get_devices(). It keeps open every device that existed when it was
 * made, so it is renewed when one of them has gone.
 */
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
 * any list from rdma_get_devices() names it. So this replaces the context's two descriptors, which
 * releases the device in the kernel. librdmacm later closes the harmless replacements.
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

/* The waker. */

int waker_open(struct waker *waker)
{
	*waker = (struct waker){ epoll_create1(EPOLL_CLOEXEC), -1, -1, INT64_MAX };
	if (waker->fd < 0)
		return negative_errno();
	waker->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (waker->timer < 0)
		return negative_errno();
	waker->uevents = uevents_open();
	if (waker->uevents >= 0)
		fd_poll_for(waker->fd, waker->uevents, WAKER_DEVICES);
	return fd_poll_for(waker->fd, waker->timer, WAKER_TIME);
}

void waker_close(struct waker *waker)
{
	fd_close(waker->uevents);
	fd_close(waker->timer);
	fd_close(waker->fd);
}

int waker_add(const struct waker *waker, int fd)
{
	return fd_poll_for(waker->fd, fd, WAKER_INPUT);
}

void waker_wake_by(struct waker *waker, int64_t due)
{
	const struct itimerspec time = { .it_value = { due / SECOND, due % SECOND } };

	if (due >= waker->due)
		return;
	waker->due = due;
	timerfd_settime(waker->timer, TFD_TIMER_ABSTIME, &time, NULL);
}

uint32_t waker_causes(struct waker *waker)
{
	struct epoll_event events[3];
	const int count = epoll_wait(waker->fd, events, 3, 0);
	uint32_t causes = 0;
	uint64_t expiries;

	for (int i = 0; i < count; i++)
		causes |= events[i].data.u32;
	if ((causes & WAKER_TIME) && read(waker->timer, &expiries, sizeof(expiries)) > 0)
		waker->due = INT64_MAX;
	if ((causes & WAKER_DEVICES) && !uevents_read(waker->uevents))
		causes &= ~(uint32_t)WAKER_DEVICES;
	return causes;
}
