/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds text in a growing buffer, and reads whole files into one. */
#include "util/buffer.h"

#include <fcntl.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/linkage.h"
#include "util/text.h"

#define READ_SIZE 16384

/* Makes room for @length more bytes and a NUL. */
static bool reserve(struct buffer *buffer, size_t length)
{
	if (buffer->failed)
		return false;
	if (length < buffer->capacity - buffer->length)
		return true;

	const size_t capacity = buffer->capacity * 2 + length + 256;
	char *data = realloc(buffer->data, capacity);

	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	if (!reserve(buffer, length))
		return;
	memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	if (length < 0 || !reserve(buffer, (size_t)length))
		return;
	va_start(arguments, format);
	vsnprintf(buffer->data + buffer->length, (size_t)length + 1, format, arguments);
	va_end(arguments);
	buffer->length += (size_t)length;
}

struct buffer *buffer_next_item(struct buffer *list, const char *separator)
{
	if (list->length)
		buffer_add_text(list, separator);
	return list;
}

void buffer_add_word(struct buffer *buffer, const char *text)
{
	const size_t size = TEXT_WORD_SIZE(strlen(text));
	char *word = malloc(size);

	if (word)
		buffer_add_text(buffer, text_shell_word(word, size, text));
	else
		buffer->failed = true;
	free(word);
}

void buffer_add_line(struct buffer *lines, const char *format, ...)
{
	va_list arguments;
	char *line = NULL;

	va_start(arguments, format);

	const int length = vasprintf(&line, format, arguments);

	va_end(arguments);
	if (length < 0) {
		lines->failed = true;
		return;
	}
	text_replace(line, '\n', ' ');
	if (!text_has_line(buffer_text(lines), line, (size_t)length))
		buffer_printf(lines, "%s\n", line);
	free(line);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->length ? buffer->data : "";
}

void buffer_clear(struct buffer *buffer)
{
	buffer->length = 0;
	buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

static int read_all(struct buffer *buffer, int fd, size_t limit)
{
	struct stat file;

	/*
	 * Refuse a large file without reading it. A size of up to 1 MiB is not trusted, because
	 * files in sysfs report a small size that they do not have.
	 */
	if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > (1 << 20) &&
	    (uint64_t)file.st_size > limit)
		return -EFBIG;
	for (;;) {
		if (!reserve(buffer, READ_SIZE))
			return -ENOMEM;

		const ssize_t length = read(fd, buffer->data + buffer->length, READ_SIZE);

		buffer->data[buffer->length + (length > 0 ? (size_t)length : 0)] = '\0';
		if (length == 0)
			return 0;
		if (length < 0 && errno == EINTR)
			continue;
		if (length < 0)
			return negative_errno();
		if ((size_t)length > limit)
			return -EFBIG;
		limit -= (size_t)length;
		buffer->length += (size_t)length;
	}
}

int buffer_read_file(struct buffer *buffer, const char *path, size_t limit)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return negative_errno();

	const int err = read_all(buffer, fd, limit);

	close(fd);
	return err;
}

/* This avoids /dev/stdin, which a bare root file system lacks and which cannot open a socket. */
int buffer_read_input(struct buffer *buffer, const char *path, size_t limit)
{
	return strcmp(path, "-") ? buffer_read_file(buffer, path, limit)
				 : read_all(buffer, STDIN_FILENO, limit);
}

/* The static build cannot load glibc's UTF-16 module. UCS-2 is built in, but ends at U+FFFF. */
static const char *utf16_name(bool little_endian)
{
	if (linkage_is_static())
		return little_endian ? "UCS-2LE" : "UCS-2BE";
	return little_endian ? "UTF-16LE" : "UTF-16BE";
}

static int convert_to_utf8(struct buffer *text, const char *encoding)
{
	struct buffer utf8 = { 0 };
	size_t left = text->length;
	size_t room = left / 2 * 3; /* two bytes of UTF-16 become at most three of UTF-8 */
	iconv_t converter = iconv_open("UTF-8", encoding);

	if ((intptr_t)converter == -1)
		return negative_errno();

	int err = reserve(&utf8, room) ? 0 : -ENOMEM;
	char *in = text->data;
	char *out = utf8.data;

	if (!err && iconv(converter, &in, &left, &out, &room) == (size_t)-1)
		err = -EILSEQ;
	iconv_close(converter);
	if (!err) {
		*out = '\0';
		utf8.length = (size_t)(out - utf8.data);
	}
	buffer_free(text);
	*text = utf8;
	return err;
}

static bool starts_with(const struct buffer *text, const char *prefix)
{
	return strncmp(buffer_text(text), prefix, strlen(prefix)) == 0;
}

int buffer_to_utf8(struct buffer *text)
{
	const bool little_endian = starts_with(text, "\xff\xfe");
	const bool is_utf16 = little_endian || starts_with(text, "\xfe\xff");
	const int err = is_utf16 ? convert_to_utf8(text, utf16_name(little_endian)) : 0;

	if (starts_with(text, "\xef\xbb\xbf")) {
		text->length -= 3;
		memmove(text->data, text->data + 3, text->length + 1);
	}
	return err;
}
