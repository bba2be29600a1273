/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of the ports, as the JSON that rdma-mapctl-listeners(8) describes. */
#ifndef LISTEND_PORT_REPORT_H
#define LISTEND_PORT_REPORT_H

#include "listend/port.h"

void port_report_write(struct buffer *out, const struct shared_port *ports, size_t count);

#endif
