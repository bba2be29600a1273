/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "util/clock.h"
#include "util/text.h"

#define LINE_SIZE 1024

static const char *log_program = "";
static bool log_verbose;
static bool log_to_journal;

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

void log_open(const char *program, bool verbose)
{
	log_program = program;
	log_verbose = verbose;
	log_to_journal = stderr_is_journal();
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

static struct iovec format_field(char line[LINE_SIZE], const char *name, const char *value)
{
	const size_t start = (size_t)snprintf(line, LINE_SIZE, "%s=", name);

	text_escape(line + start, LINE_SIZE - start, value, TEXT_PRINTABLE);
	return (struct iovec){ line, strlen(line) };
}

static int send_to_journal(int priority, const char *message, const struct log_field *fields,
			   size_t count)
{
	const char level[] = { (char)('0' + priority), '\0' };
	char lines[LOG_MAX_FIELDS + 3][LINE_SIZE];
	struct iovec vector[LOG_MAX_FIELDS + 3] = {
		format_field(lines[0], "MESSAGE", message),
		format_field(lines[1], "PRIORITY", level),
		format_field(lines[2], "SYSLOG_IDENTIFIER", log_program),
	};
	int used = 3;

	for (size_t i = 0; i < count && i < LOG_MAX_FIELDS; i++) {
		if (!*fields[i].value)
			continue;
		vector[used] = format_field(lines[used], fields[i].name, fields[i].value);
		used++;
	}
	return sd_journal_sendv(vector, used);
}

void log_structured(int priority, const char *message, const struct log_field *fields, size_t count)
{
	char line[LINE_SIZE];

	if (!log_is_wanted(priority))
		return;
	if (log_to_journal && send_to_journal(priority, message, fields, count) >= 0)
		return;
	fprintf(stderr, "%s: %s\n", log_program,
		text_escape(line, sizeof(line), message, TEXT_PRINTABLE));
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
