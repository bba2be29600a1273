/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Provides a growing text buffer. A failed allocation sets a flag, so that a writer needs to check
 * only once, at the end.
 */
#ifndef UTIL_BUFFER_H
#define UTIL_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed buffer is empty. */
struct buffer {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds @separator unless @list is empty, and returns @list for the next item. */
struct buffer *buffer_next_item(struct buffer *list, const char *separator);

/* Appends @text as one word for a POSIX shell, quoted if necessary. */
void buffer_add_word(struct buffer *buffer, const char *text);
/* Appends a line unless @lines already contains it. A line break inside it becomes a space. */
void buffer_add_line(struct buffer *lines, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Returns the contents as a C string, which is valid until the buffer changes. */
const char *buffer_text(const struct buffer *buffer);

/* Empties the buffer and keeps its memory. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* Appends a whole file. Fails with -EFBIG if it is larger than @limit bytes. */
int buffer_read_file(struct buffer *buffer, const char *path, size_t limit);
/* Works like buffer_read_file(), but reads standard input if @path is "-". */
int buffer_read_input(struct buffer *buffer, const char *path, size_t limit);

/*
 * Drops a byte order mark from a file's contents, and converts them to UTF-8 if the mark is that
 * of UTF-16. Returns 0 or a negative errno, which is -EILSEQ for invalid UTF-16.
 */
int buffer_to_utf8(struct buffer *text);

#endif
