/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The rdma_cm ids and queue pairs on this namespace's devices, from RDMA netlink. It takes no
 * privilege. A device that namespaces share lists those of all, and does not say which is whose.
 */
#ifndef KERNEL_RESOURCES_H
#define KERNEL_RESOURCES_H

#include "kernel/nldev.h"
#include "kernel/process.h"
#include "util/address.h"
#include "util/error.h"

/* The kernel's enum rdma_cm_state, which is in no header of ours. */
enum cm_state {
	CM_IDLE,
	CM_ADDR_QUERY,
	CM_ADDR_RESOLVED,
	CM_ROUTE_QUERY,
	CM_ROUTE_RESOLVED,
	CM_CONNECT,
	CM_DISCONNECT,
	CM_ADDR_BOUND,
	CM_LISTEN,
	CM_DEVICE_REMOVAL,
	CM_DESTROYING,
};

/*
 * A kernel module has a name and no pid. The kernel names neither if the process is outside our pid
 * namespace, or if the thread that made the resource has ended.
 */
struct resource_owner {
	struct process process;
	bool is_kernel;
};

struct resource_end {
	struct ip_address address; /* of no family if there is none */
	int32_t scope;
	uint16_t port;
	bool is_gid; /* AF_IB: the address is a GID */
};

struct resource {
	int32_t number; /* an id's, or the queue pair number */
	int32_t port;	/* 0 for a wildcard listen, and for a queue pair that has none yet */
	int32_t state;	/* enum cm_state or enum ibv_qp_state */
	int32_t thread; /* that made it, or 0 */
	struct resource_owner owner;
	bool is_management; /* a port's SMI or GSI queue pair */
	/* Of an id. */
	bool in_tcp_space; /* RDMA_PS_TCP */
	int32_t qp_number; /* 0 until it connects */
	struct resource_end local;
	struct resource_end peer;
};

typedef ARRAY(struct resource) resource_list;

struct resource_device {
	struct nldev_device device;
	resource_list ids;
	resource_list qps; /* by number */
};

typedef ARRAY(struct resource_device) resource_devices;

struct resource_request {
	bool with_qps; /* on a real card, each costs a command to the firmware */
	/* Unless NULL, only the devices that it accepts. */
	bool (*accepts)(const void *context, const struct nldev_device *device);
	const void *context;
};

/*
 * Fills an empty @devices with all that was there throughout the call. If a device cannot be read,
 * it fails with a message, and the others are still filled in. Free it either way.
 */
int resources_read(resource_devices *devices, const struct resource_request *request,
		   struct error *error);
void resources_free(resource_devices *devices);

/*
 * Whether the port's GSI queue pair, which carries all of rdma_cm's messages, is in error. The
 * kernel does not reset it.
 */
bool resources_gsi_has_failed(int32_t ibdev_index, int32_t port);

/* "rping (pid 12)", "pid 12", "the kernel's nvmet_rdma" and so on; not escaped. */
#define RESOURCE_OWNER_SIZE (PROCESS_NAME_SIZE + 32)
const char *resource_owner_format(const struct resource_owner *owner,
				  char text[RESOURCE_OWNER_SIZE]);
#define RESOURCE_OWNER_TEXT(owner) resource_owner_format(owner, (char[RESOURCE_OWNER_SIZE]){ 0 })
int resource_owner_compare(const struct resource_owner *a, const struct resource_owner *b);

/* Whether rdma_cm takes it as "any": the unspecified address, or one for loopback. */
bool resource_end_is_wildcard(const struct resource_end *end);

#endif
