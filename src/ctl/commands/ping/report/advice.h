/* SPDX-License-Identifier: BSD-2-Clause */
/* A failure's cause in words, and what to check at each end. */
#ifndef CTL_COMMANDS_PING_REPORT_ADVICE_H
#define CTL_COMMANDS_PING_REPORT_ADVICE_H

#include "ctl/commands/ping/report/diagnosis.h"

enum advice_part {
	ADVICE_MESSAGE,
	ADVICE_HERE,
	ADVICE_THERE,
	ADVICE_PARTS
};

/* The stable word; "" for CAUSE_NONE. */
const char *advice_cause_name(const struct ping_path *path, enum cause cause);

/* Appends the text, not escaped; nothing if there is none. */
void advice_add(struct buffer *out, const struct ping_path *path,
		const struct ping_settings *settings, enum cause cause, enum advice_part part);

/* The largest IP packet that gets there and back, if the mtu step failed and found it; else 0. */
int32_t advice_passing_size(const struct ping_path *path, enum cause cause);

#endif
