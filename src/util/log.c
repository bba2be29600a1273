/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes the daemons' log. A separate thread does the writing, so that a stalled reader cannot
 * block the daemon. Standard error is shared with other processes, and so cannot be made
 * non-blocking.
 */
#include "util/log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/text.h"

#define LINE_SIZE 1024
#define MESSAGE "MESSAGE="
#define OWN_FIELDS 3
#define QUEUE_MAX_BYTES (4 << 20)
#define PATIENCE_AT_EXIT SECOND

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

/*
 * Appends a field to an entry and returns the entry's new size. An entry is a series of journal
 * fields, each ended by NUL, with the message first.
 */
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

	/* This avoids stdio, because exit() would wait for a stream that is blocked. */
	while (write(STDERR_FILENO, line, (size_t)length) < 0 && errno == EINTR)
		continue;
}

/* Writes one entry, and first reports the @lost entries before it that found no room. */
static void write_queued(const char *entry, size_t size, uint64_t lost)
{
	if (lost) {
		char complaint[OWN_FIELDS * LINE_SIZE];
		char message[96];

		snprintf(message, sizeof(message),
			 "dropped %ju lines here, because the log was not being read",
			 (uintmax_t)lost);
		send_entry(complaint, begin_entry(complaint, LOG_WARNING, message));
	}
	if (size)
		send_entry(entry, size);
}

struct log_entry {
	STAILQ_ENTRY(log_entry) link;
	uint64_t dropped;
	size_t size;
	char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed; /* uses the monotonic clock */
static STAILQ_HEAD(, log_entry) entries = STAILQ_HEAD_INITIALIZER(entries);
static size_t bytes; /* includes the entry that is being written */
static uint64_t dropped;

/* Queues an entry, or returns false if there is no room. The caller holds the lock. */
static bool queue_append(const char *text, size_t size)
{
	struct log_entry *entry =
		bytes + size < QUEUE_MAX_BYTES ? malloc(sizeof(*entry) + size) : NULL;

	if (!entry)
		return false;
	entry->dropped = dropped;
	entry->size = size;
	memcpy(entry->text, text, size);
	STAILQ_INSERT_TAIL(&entries, entry, link);
	bytes += sizeof(*entry) + size;
	dropped = 0;
	pthread_cond_broadcast(&changed);
	return true;
}

static void *write_entries(void *unused)
{
	pthread_mutex_lock(&lock);
	for (;;) {
		/* If the last entries were dropped, an empty one is queued to report that. */
		while (STAILQ_EMPTY(&entries) && !(dropped && queue_append("", 0)))
			pthread_cond_wait(&changed, &lock);

		struct log_entry *entry = STAILQ_FIRST(&entries);

		pthread_mutex_unlock(&lock);
		write_queued(entry->text, entry->size, entry->dropped);
		pthread_mutex_lock(&lock);
		STAILQ_REMOVE_HEAD(&entries, link);
		bytes -= sizeof(*entry) + entry->size;
		free(entry);
		if (!bytes)
			pthread_cond_broadcast(&changed);
	}
	return unused;
}

/* Runs at exit(), and waits a moment for the queued entries to be written. */
static void queue_drain(void)
{
	const struct timespec deadline = clock_timespec(clock_now() + PATIENCE_AT_EXIT);

	pthread_mutex_lock(&lock);
	while (bytes && pthread_cond_timedwait(&changed, &lock, &deadline) == 0)
		continue;
	pthread_mutex_unlock(&lock);
}

/* Starts the thread that writes the queued entries. Returns 0 or a negative errno. */
static int queue_start(void)
{
	pthread_condattr_t attributes;
	pthread_t thread;
	sigset_t all;
	sigset_t before;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&changed, &attributes);
	pthread_condattr_destroy(&attributes);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const int err = -pthread_create(&thread, NULL, write_entries, NULL);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (err)
		return err;
	pthread_detach(thread);
	atexit(queue_drain);
	return 0;
}

/* Queues a copy of @entry, or drops it if too much is waiting. */
static void queue_add(const char *entry, size_t size)
{
	pthread_mutex_lock(&lock);
	if (!queue_append(entry, size))
		dropped++;
	pthread_mutex_unlock(&lock);
}

void log_structured(int priority, const char *message, const struct log_field *fields, size_t count)
{
	if (!log_is_wanted(priority))
		return;

	/* Without memory for the fields, the message is logged alone. */
	char plain[OWN_FIELDS * LINE_SIZE];
	const size_t kept = log_to_journal ? MIN(count, LOG_MAX_FIELDS) : 0;
	char *large = kept ? malloc((kept + OWN_FIELDS) * LINE_SIZE) : NULL;
	char *entry = large ? large : plain;
	size_t size = begin_entry(entry, priority, message);

	for (size_t i = 0; large && i < kept; i++)
		if (*fields[i].value)
			size = add_field(entry, size, fields[i].name, fields[i].value);
	if (log_is_queued)
		queue_add(entry, size);
	else
		send_entry(entry, size);
	free(large);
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

/* Logs what libraries print to stderr, so that they cannot block either. */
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
	/* Writing to a regular file never waits for a reader, so it needs no queue. */
	log_is_queued = fstat(STDERR_FILENO, &status) == 0 && !S_ISREG(status.st_mode) &&
			queue_start() == 0;

	FILE *foreign = log_is_queued
				? fopencookie(NULL, "w",
					      (cookie_io_functions_t){ .write = log_foreign_text })
				: NULL;

	if (foreign && setvbuf(foreign, NULL, _IOLBF, LINE_SIZE) == 0)
		stderr = foreign;
}
