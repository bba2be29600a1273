/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads configuration files with inih, and tidies each line before inih sees it. */
#include "util/inifile.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

#include "util/text.h"

struct ini_reader {
	const char *next;
	const char *end;
	int32_t line;
	inifile_handler handler;
	void *context;
	struct error *error;
	int err;
};

/*
 * Returns the length of the space at @text, or 0. Text that is pasted from a web page can hold
 * no-break spaces, zero-width spaces and byte order marks, so those count too.
 */
static size_t space_length(const char *text)
{
	static const char *const spaces[] = {
		" ", "\t", "\f", "\v", "\xc2\xa0", "\xe2\x80\x8b", "\xe2\x80\xaf", "\xef\xbb\xbf"
	};

	for (size_t i = 0; i < sizeof(spaces) / sizeof(spaces[0]); i++)
		if (strncmp(text, spaces[i], strlen(spaces[i])) == 0)
			return strlen(spaces[i]);
	return 0;
}

/*
 * Copies one line without its comment. Each run of white space becomes one space, and the ends are
 * trimmed. Returns false if the line does not fit. Left to itself, inih would join an indented line
 * to the previous one, and cut a long line in two.
 */
static bool tidy_line(char *to, size_t size, const char *from, const char *end)
{
	bool after_space = true;
	size_t used = 0;

	while (from < end && !(after_space && (*from == '#' || *from == ';'))) {
		const size_t space = space_length(from);

		if (space) {
			after_space = true;
			from += space;
			continue;
		}
		if (used + 3 > size)
			return false;
		if (after_space && used)
			to[used++] = ' ';
		after_space = false;
		to[used++] = *from++;
	}
	to[used] = '\0';
	return true;
}

static char *next_line(char *line, int size, void *stream)
{
	struct ini_reader *reader = stream;
	const char *start = reader->next;

	if (reader->err || start >= reader->end)
		return NULL;

	const char *end = start + strcspn(start, "\r\n");

	reader->line++;
	reader->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
	if (*end == '\0' && end < reader->end)
		reader->err = error_set(reader->error, -EINVAL,
					"the line has a NUL byte, so this is not a text file");
	else if (!tidy_line(line, (size_t)size, start, end))
		reader->err =
			error_set(reader->error, -EINVAL,
				  "longer than %d bytes; repeat the key on another line", size - 2);
	else if (line[0] == '[' && line[strlen(line) - 1] != ']')
		reader->err =
			error_set(reader->error, -EINVAL, "expected [section] alone on its line");
	return reader->err ? NULL : line;
}

static void fold_name(char *to, size_t size, const char *name)
{
	text_copy(to, size, name + (*name == ' '));
	for (char *at = to; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (*to && to[strlen(to) - 1] == ' ')
		to[strlen(to) - 1] = '\0';
}

static void unquote(char *to, size_t size, const char *value)
{
	const bool quoted = (*value == '"' || *value == '\'') &&
			    strchr(value + 1, *value) == value + strlen(value) - 1;

	text_copy(to, size, value + quoted);
	if (quoted && *to)
		to[strlen(to) - 1] = '\0';
}

static int take_setting(void *user, const char *section, const char *key, const char *value)
{
	struct ini_reader *reader = user;
	char folded_section[256];
	char folded_key[256];
	char plain_value[256];

	fold_name(folded_section, sizeof(folded_section), section);
	fold_name(folded_key, sizeof(folded_key), key);
	text_replace(folded_key, '_', '-');
	unquote(plain_value, sizeof(plain_value), value ? value : "");
	reader->err = reader->handler(reader->context, folded_section, folded_key, plain_value,
				      reader->error);
	return 1;
}

int inifile_parse(const char *name, struct buffer *text, inifile_handler handler, void *context,
		  struct error *error)
{
	const int err = buffer_to_utf8(text);

	if (err)
		return error_wrap(error, err, "%s: cannot read it as text", name);

	struct ini_reader reader = { .next = buffer_text(text),
				     .end = buffer_text(text) + text->length,
				     .handler = handler,
				     .context = context,
				     .error = error };
	const int bad_line = ini_parse_stream(next_line, &reader, take_setting, &reader);

	if (bad_line < 0)
		return error_wrap(error, -ENOMEM, "%s", name);
	if (bad_line > 0)
		return error_set(error, -EINVAL, "%s:%d: expected [section] or key = value", name,
				 bad_line);
	if (reader.err)
		return error_set(error, reader.err, "%s:%d: %s", name, reader.line, error->text);
	return 0;
}

int inifile_read_text(struct buffer *text, const char *path, struct error *error)
{
	const int err = buffer_read_file(text, path, INIFILE_MAX_SIZE);

	if (err == -EFBIG)
		return error_set(error, err,
				 "%s: larger than %d MiB, the limit for a configuration file", path,
				 INIFILE_MAX_SIZE >> 20);
	return err ? error_wrap(error, err, "cannot read %s", path) : 0;
}

int inifile_read(const char *path, inifile_handler handler, void *context, struct error *error)
{
	struct buffer text = { 0 };
	int err = inifile_read_text(&text, path, error);

	if (!err)
		err = inifile_parse(path, &text, handler, context, error);
	buffer_free(&text);
	return err;
}
