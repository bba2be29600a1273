/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <errno.h>
#include <systemd/sd-journal.h>

#include "util/clock.h"
#include "util/log_queue.h"
#include "util/text.h"

#define LINE_SIZE 1024
#define MESSAGE "MESSAGE="
#define OWN_FIELDS 3

static const char *log_program = "";
static bool log_verbose;
static bool log_to_journal;
static bool log_is_queued;

static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char identity[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return strcmp(stream, identity) == 0;
}

bool log_is_wanted(int priority)
{
	return priority != LOG_DEBUG || log_verbose;
}

bool log_is_due(int64_t *next)
{
	if (clock_now() < *next)
		return false;
	*next = clock_now() + 10 * SECOND;
	return true;
}

/* An entry is journal fields, the message first, each ended by NUL. Returns its new size. */
static size_t add_field(char *entry, size_t size, const char *name, const char *value)
{
	char *line = entry + size;
	const size_t start = (size_t)snprintf(line, LINE_SIZE, "%s=", name);

	text_escape(line + start, LINE_SIZE - start, value, TEXT_PRINTABLE);
	return size + strlen(line) + 1;
}

static size_t begin_entry(char *entry, int priority, const char *message)
{
	const char level[] = { (char)('0' + priority), '\0' };
	size_t size = add_field(entry, 0, "MESSAGE", message);

	if (!log_to_journal)
		return size;
	size = add_field(entry, size, "PRIORITY", level);
	return add_field(entry, size, "SYSLOG_IDENTIFIER", log_program);
}

static void send_entry(const char *entry, size_t size)
{
	struct iovec fields[LOG_MAX_FIELDS + OWN_FIELDS];
	int count = 0;

	for (const char *field = entry; field < entry + size; field += strlen(field) + 1)
		fields[count++] = (struct iovec){ (char *)field, strlen(field) };
	if (log_to_journal && sd_journal_sendv(fields, count) >= 0)
		return;

	char line[LINE_SIZE + 64];
	const int length =
		snprintf(line, sizeof(line), "%.32s: %s\n", log_program, entry + strlen(MESSAGE));

	/* Not through stdio, whose streams exit() would wait for. */
	while (write(STDERR_FILENO, line, (size_t)length) < 0 && errno == EINTR)
		continue;
}

static void write_queued(const char *entry, size_t size, uint64_t dropped)
{
	if (dropped) {
		char complaint[OWN_FIELDS * LINE_SIZE];
		char message[96];

		snprintf(message, sizeof(message),
			 "dropped %ju lines here, because the log was not being read",
			 (uintmax_t)dropped);
		send_entry(complaint, begin_entry(complaint, LOG_WARNING, message));
	}
	if (size)
		send_entry(entry, size);
}

void log_structured(int priority, const char *message, const struct log_field *fields, size_t count)
{
	char entry[(LOG_MAX_FIELDS + OWN_FIELDS) * LINE_SIZE];

	if (!log_is_wanted(priority))
		return;

	size_t size = begin_entry(entry, priority, message);

	for (size_t i = 0; log_to_journal && i < count && i < LOG_MAX_FIELDS; i++)
		if (*fields[i].value)
			size = add_field(entry, size, fields[i].name, fields[i].value);
	if (log_is_queued)
		log_queue_add(entry, size);
	else
		send_entry(entry, size);
}

void log_print(int priority, const char *format, ...)
{
	char message[LINE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_structured(priority, message, NULL, 0);
}

/* What libraries print to stderr. */
static ssize_t log_foreign_text(void *cookie, const char *text, size_t length)
{
	(void)cookie;
	log_print(LOG_WARNING, "%.*s", (int)length - (length && text[length - 1] == '\n'), text);
	return (ssize_t)length;
}

void log_open(const char *program, bool verbose)
{
	struct stat status;

	log_program = program;
	log_verbose = verbose;
	log_to_journal = stderr_is_journal();
	/* A file has no reader to wait for. */
	log_is_queued = fstat(STDERR_FILENO, &status) == 0 && !S_ISREG(status.st_mode) &&
			log_queue_start(write_queued) == 0;

	FILE *foreign = log_is_queued
				? fopencookie(NULL, "w",
					      (cookie_io_functions_t){ .write = log_foreign_text })
				: NULL;

	if (foreign && setvbuf(foreign, NULL, _IOLBF, LINE_SIZE) == 0)
		stderr = foreign;
}
