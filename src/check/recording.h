/* SPDX-License-Identifier: BSD-2-Clause */
/* Records a node for the other nodes of a check. */
#ifndef CHECK_RECORDING_H
#define CHECK_RECORDING_H

#include "rails/port.h"

/* Appends the recording of the surveyed host, without what its configuration excludes. */
void check_record(struct buffer *out, const struct survey *survey);

#endif
