/* SPDX-License-Identifier: BSD-2-Clause */
/* Other processes, as far as /proc shows them to this one. */
#ifndef KERNEL_PROCESS_H
#define KERNEL_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

#define PROCESS_NAME_SIZE 64

enum process_netns {
	PROCESS_NETNS_UNKNOWN,
	PROCESS_NETNS_OURS,
	PROCESS_NETNS_OTHER,
};

/* All zeros is a process of which nothing is known. */
struct process {
	int32_t pid;
	enum process_netns netns;
	char name[PROCESS_NAME_SIZE]; /* any bytes; empty if /proc does not show it */
};

/* The process of a thread. Where /proc does not show that, the thread's id stands for the pid. */
struct process process_of_thread(int32_t thread);

/* A process that has the socket with this inode open, among those whose descriptors we may read. */
struct process process_of_socket(uint64_t inode);

#endif
