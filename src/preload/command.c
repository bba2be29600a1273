/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/command.h"

#include <string.h>
#include <unistd.h>

#include "preload/next.h"
#include "util/error.h"

DEFINE_NEXT(write)

bool cm_command_read(struct cm_command *command, const void *data, size_t size)
{
	if (size <= sizeof(command->header) || size > sizeof(*command))
		return false;
	memset(command, 0, sizeof(*command));
	memcpy(command, data, size);
	return command->header.cmd <= UINT8_MAX &&
	       sizeof(command->header) + command->header.in == size;
}

int cm_command_send(int kernel_fd, const struct cm_command *command)
{
	const size_t size = sizeof(command->header) + command->header.in;

	return next_write()(kernel_fd, command, size) < 0 ? negative_errno() : 0;
}
