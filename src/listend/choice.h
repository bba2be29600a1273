/* SPDX-License-Identifier: BSD-2-Clause */
/* Which worker gets a request, and for which one it is held. */
#ifndef LISTEND_CHOICE_H
#define LISTEND_CHOICE_H

#include "listend/port.h"

/* Of the most specific workers, the one whose turn it is, or NULL if all of them are busy. */
struct worker *choice_worker(const struct shared_port *port, const struct pending *pending);

/* A worker with a backlog that could take it, however late; or NULL. */
const struct worker *choice_holder(const struct shared_port *port, const struct pending *pending);

/* Whether an offer that is overdue stays with its worker. */
bool choice_stays(const struct shared_port *port, const struct pending *pending);

#endif
