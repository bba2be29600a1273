/* SPDX-License-Identifier: BSD-2-Clause */
/* A command of rdma_cm, as librdmacm writes it to a channel. */
#ifndef PRELOAD_COMMAND_H
#define PRELOAD_COMMAND_H

#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct cm_command {
	struct rdma_ucm_cmd_hdr header;
	union {
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_query query;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_addr resolve_addr;
		struct rdma_ucm_migrate_id migrate;
		struct rdma_ucm_get_event get_event;
		uint8_t bytes[512]; /* more than the longest */
	};
};

/* Copies @data if it has the shape of a command. */
bool cm_command_read(struct cm_command *command, const void *data, size_t size);
/* To the kernel, as it is. Returns 0 or a negative errno. */
int cm_command_send(int kernel_fd, const struct cm_command *command);

/* Of a response or an option's value. */
static inline void *cm_pointer(uint64_t number)
{
	return (void *)(uintptr_t)number; // NOLINT(performance-no-int-to-ptr)
}

#endif
