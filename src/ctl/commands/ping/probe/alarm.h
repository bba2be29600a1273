/* SPDX-License-Identifier: BSD-2-Clause */
/* A deadline for a system call that has none: it fails with EINTR in the thread that set it. */
#ifndef CTL_COMMANDS_PING_PROBE_ALARM_H
#define CTL_COMMANDS_PING_PROBE_ALARM_H

#include <stdint.h>
#include <time.h>

/* It goes off after @length. Returns 0 or a negative errno. */
int alarm_start(timer_t *alarm, int64_t length);
void alarm_stop(timer_t alarm);

#endif
