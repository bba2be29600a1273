/* SPDX-License-Identifier: BSD-2-Clause */
/* Identifies the process or kernel module behind an RDMA resource or a socket, using /proc. */
#ifndef KERNEL_PROCESS_H
#define KERNEL_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "util/array.h"

#define PROCESS_NAME_SIZE 64

enum process_netns {
	PROCESS_NETNS_UNKNOWN,
	PROCESS_NETNS_OURS,
	PROCESS_NETNS_OTHER,
};

/* It is all zeros if nothing is known about the process. */
struct process {
	int32_t pid;
	int32_t netns;		      /* enum process_netns */
	char name[PROCESS_NAME_SIZE]; /* may hold any bytes; empty if /proc does not show it */
};

/*
 * Returns the process of a thread. If /proc does not show it, the thread's id is used as the pid.
 */
struct process process_of_thread(int32_t thread);

/* Finds a process that has the socket with this inode open, among those that we may inspect. */
struct process process_of_socket(uint64_t inode);

/*
 * The owner of an RDMA resource. A kernel module has a name and no pid. A process has neither if it
 * is outside our pid namespace, or if the thread that made the resource has ended.
 *
 * Its two functions are inline, so that code which only judges a recording links nothing that reads
 * /proc.
 */
struct resource_owner {
	struct process process;
	bool is_kernel;
};

#define RESOURCE_OWNER_SIZE (PROCESS_NAME_SIZE + 32)
#define RESOURCE_OWNER_TEXT(owner) resource_owner_format(owner, (char[RESOURCE_OWNER_SIZE]){ 0 })

/* Writes "rping (pid 12)", "pid 12", "the kernel's nvmet_rdma" or the like, without escaping. */
static inline const char *resource_owner_format(const struct resource_owner *owner,
						char text[RESOURCE_OWNER_SIZE])
{
	const struct process *process = &owner->process;

	if (owner->is_kernel)
		snprintf(text, RESOURCE_OWNER_SIZE, "the kernel's %s", process->name);
	else if (!process->pid)
		snprintf(text, RESOURCE_OWNER_SIZE, "a process that the kernel does not name");
	else if (process->name[0])
		snprintf(text, RESOURCE_OWNER_SIZE, "%s (pid %d)", process->name, process->pid);
	else
		snprintf(text, RESOURCE_OWNER_SIZE, "pid %d", process->pid);
	return text;
}

/* Orders kernel modules by name, and after them processes by pid. */
static inline int resource_owner_compare(const struct resource_owner *a,
					 const struct resource_owner *b)
{
	if (a->is_kernel != b->is_kernel)
		return COMPARE(b->is_kernel, a->is_kernel);
	return a->is_kernel ? strcmp(a->process.name, b->process.name)
			    : COMPARE(a->process.pid, b->process.pid);
}

#endif
