/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a host's details and activity, and tries whether this process can open its devices. */
#include "scan/details.h"
#include "scan/classes.h"

#include <linux/capability.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/netlink.h"
#include "kernel/resources.h"
#include "kernel/ucma.h"
#include "scan/library.h"
#include "scan/parts.h"
#include "scan/scan.h"
#include "scan/verbs.h"
#include "util/text.h"

#define ARP_IGNORE "/proc/sys/net/ipv4/conf/%s/arp_ignore"
#define FIRST_USER_NAMESPACE 0xeffffffdU /* its inode, PROC_USER_INIT_INO */

/* CAP_IPC_LOCK lifts the limit on locked memory only in the initial user namespace. */
static bool may_lock_anything(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct stat namespace;

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK)) &&
	       (stat("/proc/self/ns/user", &namespace) < 0 ||
		namespace.st_ino == FIRST_USER_NAMESPACE);
}

static void read_memlock(struct host *host)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (!may_lock_anything())
		getrlimit(RLIMIT_MEMLOCK, &limit);
	host->memlock_kib = (int32_t)MIN(limit.rlim_cur / 1024, HOST_MEMLOCK_UNLIMITED);
	host->memlock_max_kib = (int32_t)MIN(limit.rlim_max / 1024, HOST_MEMLOCK_UNLIMITED);
}

static bool has_peer_memory(void)
{
	static const char *const signs[] = { "/sys/module/nvidia_peermem",
					     "/sys/module/nv_peer_mem",
					     "/sys/kernel/mm/memory_peers/nv_mem",
					     "/sys/kernel/mm/memory_peers/amdkfd",
					     "/sys/kernel/memory_peers/amdkfd" };

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (access(signs[i], F_OK) == 0)
			return true;
	return false;
}

static void read_cm_gid_type(const char *device, struct host_port *port)
{
	char text[64];

	if (sysfs_read(text, sizeof(text), SYSFS_CM_PORT "default_roce_mode", device,
		       port->number) == 0)
		port->cm_gid_type = host_gid_type(port, strstr(text, "v2"));
}

static void read_card(struct host_device *device)
{
	sysfs_read(device->board_id, sizeof(device->board_id), SYSFS_DEVICES "/%s/board_id",
		   device->name);
	ARRAY_FOR_EACH(port, device->ports)
		if (port->transport == RDMAMAP_TRANSPORT_ROCE && !host_port_lacks_roce(port))
			read_cm_gid_type(device->name, port);
}

int scan_details(struct host *host, struct error *error)
{
	int err = scan_rules(host);

	if (err)
		return error_wrap(error, err, "cannot read the routing rules");
	/* If the routes keep changing during the dump, they are left unknown. */
	err = scan_routes(host);
	if (err && err != -EAGAIN)
		return error_wrap(error, err, "cannot read the routes");
	err = scan_pci_tree(host);
	if (err)
		return error_wrap(error, err, "cannot read the PCI tree");
	ARRAY_FOR_EACH(device, host->devices)
		read_card(device);
	/* A daemon looks at these only now and then. */
	scan_poll_classes(host);
	scan_poll_qos(host);
	read_memlock(host);
	host->peer_memory = has_peer_memory();
	host->has_details = true;
	return 0;
}

/* Only a listen on one IP address can be stranded, and other namespaces' are not ours to record. */
static bool is_worth_recording(const struct resource *id)
{
	return id->state == CM_LISTEN && id->local.address.family && !id->local.is_gid &&
	       !resource_end_is_wildcard(&id->local) &&
	       id->owner.process.netns != PROCESS_NETNS_OTHER;
}

static int compare_listens(const void *left, const void *right)
{
	const struct host_listen *a = left;
	const struct host_listen *b = right;
	const int order = resource_owner_compare(&a->owner, &b->owner);

	if (order)
		return order;
	if (a->port != b->port)
		return COMPARE(a->port, b->port);
	if (a->service_port != b->service_port)
		return COMPARE(a->service_port, b->service_port);
	if (a->scope != b->scope)
		return COMPARE(a->scope, b->scope);
	return memcmp(&a->address, &b->address, sizeof(a->address));
}

/*
 * A program may listen on one address and port in several port spaces. One entry covers them all.
 */
static void add_listens(struct host_device *device, const struct resource_device *resources)
{
	size_t kept = 0;

	device->has_listens = resources->has_all_ids;
	ARRAY_FOR_EACH(id, resources->ids) {
		const struct host_listen listen = { .port = id->port,
						    .address = id->local.address,
						    .scope = id->local.scope,
						    .service_port = id->local.port,
						    .owner = id->owner };

		if (!is_worth_recording(id))
			continue;
		if (!host_find_port(device, id->port) || ARRAY_APPEND(device->listens, listen))
			device->has_listens = false;
	}
	array_sort(device->listens.items, device->listens.count, sizeof(struct host_listen),
		   compare_listens);
	ARRAY_FOR_EACH(listen, device->listens)
		if (!kept || compare_listens(&device->listens.items[kept - 1], listen))
			device->listens.items[kept++] = *listen;
	device->listens.count = kept;
}

static void read_listens(struct host *host)
{
	resource_devices devices = { 0 };
	const int err =
		resources_read(&devices, &(struct resource_request){ 0 }, &(struct error){ "" });

	scan_nvmet_listens(&host->nvmet, err ? NULL : &devices);
	ARRAY_FOR_EACH(resources, devices) {
		struct host_device *device =
			ARRAY_FIND_NUMBER(host->devices, resources->device.index);

		if (device)
			add_listens(device, resources);
	}
	resources_free(&devices);
}

/* A real card is not asked, because each of its queue pairs would cost a firmware command. */
static void read_gsi_states(struct host_device *device)
{
	device->soft_roce = sysfs_is_soft_roce(device->name);
	if (!device->soft_roce)
		return;
	ARRAY_FOR_EACH(port, device->ports) {
		const int32_t state = resources_gsi_state(device->index, port->number);

		if (state == GSI_MISSING)
			port->gsi_state = HOST_QP_MISSING;
		else if (state >= 0 && state <= IBV_QPS_ERR)
			port->gsi_state = state + HOST_QP_RESET;
		else
			port->gsi_state = HOST_QP_UNKNOWN;
	}
}

static void try_rdma_cm(struct host *host)
{
	const int fd = ucma_open();

	host->rdma_cm_tried = true;
	if (fd < 0)
		TEXT_COPY(host->rdma_cm_error, strerror(-fd));
	else
		close(fd);
}

static void read_arp_settings(struct host *host)
{
	const int32_t for_all = sysfs_number(ARP_IGNORE, "all");

	host->arp_ignore_all = for_all < 0 ? 0 : for_all;
	ARRAY_FOR_EACH(link, host->links)
		link->arp_ignore = sysfs_number(ARP_IGNORE, link->name);
}

void scan_activity(struct host *host)
{
	read_arp_settings(host);
	scan_nvmet_ports(host);
	if (!host->devices.count)
		return;
	read_listens(host);
	scan_flaps(host);
	scan_bridges(host);
	ARRAY_FOR_EACH(device, host->devices) {
		scan_pcie_link(device);
		read_gsi_states(device);
	}
	host->has_qp_states = true;
	try_rdma_cm(host);
	scan_library(host, NULL);
}

void scan_access(struct host *host, bool keep_errors,
		 bool (*skip)(const struct host_device *device, const void *context),
		 const void *context)
{
	struct scanner scanner = { 0 };

	ARRAY_FOR_EACH(device, host->devices) {
		struct scan_device state = { .index = device->index };

		if (skip(device, context))
			continue;

		const int err = scan_verbs_open(&scanner, &state);

		if (err || !keep_errors)
			TEXT_COPY(device->open_error, scan_verbs_open_error(err));
		scan_verbs_close(&state);
	}
	scan_verbs_forget_list(&scanner);
	netlink_close(&scanner.rdma);
}
