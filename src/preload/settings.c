/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/settings.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

/* The server may never write there itself, and must not die of it if nobody reads. */
static void write_line(const char *line)
{
	sigset_t broken_pipe;
	sigset_t before;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
	if (dprintf(STDERR_FILENO, "rdma-mapctl share: %s\n", line) < 0 && errno == EPIPE)
		sigtimedwait(&broken_pipe, NULL, &(const struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void settings_say(const char *format, ...)
{
	char message[512];
	char shown[2 * sizeof(message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	write_line(text_escape(shown, sizeof(shown), message, TEXT_PRINTABLE));
}
