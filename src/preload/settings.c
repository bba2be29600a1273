/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/settings.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "preload/lock.h"
#include "preload/messages.h"
#include "snapshot/runtime.h"
#include "util/text.h"

static struct preload_settings settings;

static void read_environment(void)
{
	const int err = runtime_dir_pin(&settings.directory, runtime_dir_of(NULL));

	if (err)
		settings.status = error_wrap(&settings.error, err, "RDMAMAP_RUNTIME_DIR");
	for (const struct share_key *key = share_keys; key->option; key++) {
		const char *text = secure_getenv(key->variable);
		struct error error;

		if (text && *text && key->parse(&settings.share, text, &error))
			settings.status = error_set(&settings.error, -EINVAL, "%s: %s",
						    key->variable, error.text);
	}
}

const struct preload_settings *settings_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_environment);
	return &settings;
}

/* A server may clear its environment, or write its title over it. */
__attribute__((constructor)) static void read_early(void)
{
	settings_get();
}

void settings_say(const char *format, ...)
{
	const bool had_lock = lock_is_held();
	char message[512];
	char shown[2 * sizeof(message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (!had_lock)
		lock_take();
	messages_add(text_escape(shown, sizeof(shown), message, TEXT_PRINTABLE));
	if (!had_lock)
		lock_release();
}
