/* SPDX-License-Identifier: BSD-2-Clause */
/* The environment as it was at the start, and the way to the user. */
#ifndef PRELOAD_SETTINGS_H
#define PRELOAD_SETTINGS_H

#include "listen/share.h"

struct preload_settings {
	struct share_settings share;
	char *directory;
	int status; /* a negative errno if they are of no use, and then @error says why */
	struct error error;
};

const struct preload_settings *settings_get(void);

/* One line on standard error, safe for a terminal. It never waits for the reader. */
void settings_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
