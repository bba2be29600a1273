/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/json_file.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/encoding.h"
#include "util/json_reader.h"
#include "util/text.h"

#define MOST_PATH_LENGTH 200
#define LABEL_SIZE 72
/* Lines of a banner that begin like JSON. */
#define MOST_FALSE_STARTS 16

/* What we write has its outer braces, and no others, at the start of a line. */
#define KEEP_JSON "sed -n '/^{[[:space:]]*$/,/^}/p'"

struct fault {
	struct buffer cause;
	struct buffer filter; /* a pipeline */
};

int json_file_read(struct json_file *file, const char *path, size_t limit)
{
	buffer_clear(&file->text);
	file->path = path;

	const int err = buffer_read_input(&file->text, path, limit);

	file->decoder = encoding_decoder(&file->text);
	return err ? err : encoding_to_utf8(&file->text);
}

static bool find_compression(const char *text, struct fault *fault)
{
	static const char *const formats[][2] = { { "gzip", "\x1f\x8b" },
						  { "xz", "\xfd\x37\x7a\x58\x5a" },
						  { "zstd", "\x28\xb5\x2f\xfd" },
						  { "bzip2", "BZh" } };

	for (size_t i = 0; i < sizeof(formats) / sizeof(*formats); i++) {
		if (strncmp(text, formats[i][1], strlen(formats[i][1])) != 0)
			continue;
		buffer_printf(&fault->cause, "it is compressed with %s", formats[i][0]);
		buffer_printf(&fault->filter, "%s -dc", formats[i][0]);
		return true;
	}
	return false;
}

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');

	return end + (*end != '\0');
}

static size_t line_number(const char *text, const char *at)
{
	return 1 + json_count_lines(text, (size_t)(at - text));
}

/* Stores the label of "node1: " or " 12: ", and returns the rest of the line; or NULL. */
static const char *take_label(const char *line, char label[LABEL_SIZE])
{
	size_t length = 0;

	line += strspn(line, " ");
	while (isalnum((unsigned char)line[length]) ||
	       (line[length] && strchr("-_.@", line[length])))
		length++;
	if (!length || length >= LABEL_SIZE || strncmp(line + length, ": ", 2) != 0)
		return NULL;
	snprintf(label, LABEL_SIZE, "%.*s", (int)length, line);
	return line + length + 2;
}

static bool is_lone_brace(const char *line)
{
	return *line == '{' && line[1 + strspn(line + 1, " \t\r")] == '\n';
}

/* The next line on which JSON begins after a label, or NULL. */
static const char *find_labelled_start(const char *line, char label[LABEL_SIZE])
{
	for (; *line; line = next_line(line)) {
		const char *rest = take_label(line, label);

		if (rest && (is_lone_brace(rest) || strncmp(rest, "{\"", 2) == 0))
			return line;
	}
	return NULL;
}

/* Hosts' lines come mixed, and among them those of banners and of the launcher itself. */
static bool find_prefixes(const char *text, bool takes_several, struct fault *fault)
{
	char label[LABEL_SIZE];
	char other[LABEL_SIZE];
	const char *line = find_labelled_start(text, label);

	if (!line)
		return false;
	buffer_printf(&fault->cause,
		      "line %zu starts with \"%s:\", as pdsh, clush and srun -l write",
		      line_number(text, line), label);
	if (takes_several) {
		buffer_add_text(&fault->filter,
				"LC_ALL=C sort -s -t: -k1,1 | sed -n 's/^[^:]*: //p'");
	} else {
		buffer_add_text(&fault->filter, "sed -n 's/^ *");
		for (const char *letter = label; *letter; letter++)
			buffer_printf(&fault->filter, "%s%c", *letter == '.' ? "\\" : "", *letter);
		buffer_add_text(&fault->filter, ": //p'");
		if (find_labelled_start(next_line(line), other))
			buffer_add_text(&fault->cause,
					". It has several hosts; this takes the first");
	}
	buffer_printf(&fault->filter, " | %s",
		      is_lone_brace(take_label(line, other)) ? KEEP_JSON : "sed -n '/^{\"/,/^}/p'");
	return true;
}

/* As all that we write has, and a line of another program's log does not. */
static bool has_array(struct json_object *root)
{
	json_object_object_foreach(root, key, value)
	{
		(void)key;
		if (json_object_is_type(value, json_type_array))
			return true;
	}
	return false;
}

/* The end of such an object that begins at @start, or NULL. */
static const char *find_end(const struct buffer *text, const char *start)
{
	struct json_tokener *reader = json_reader_new();
	size_t offset = (size_t)(start - text->data);
	struct json_object *root = reader ? json_read_next(reader, text->data, text->length,
							   &offset, &(struct error){ "" })
					  : NULL;
	const bool found = root && has_array(root);

	json_object_put(root);
	if (reader)
		json_tokener_free(reader);
	return found ? memrchr(text->data, '}', offset) : NULL;
}

/* The first line of the first object from @line on, or NULL. */
static const char *find_object(const struct buffer *text, const char *line, const char **end)
{
	size_t tries = 0;

	for (; *line && tries < MOST_FALSE_STARTS; line = next_line(line)) {
		if (*line != '{')
			continue;
		if ((*end = find_end(text, line)))
			return line;
		if (is_lone_brace(line))
			return NULL;
		tries++;
	}
	return NULL;
}

/* Before the first object, or after one; NULL if an object is what fails. */
static const char *find_other_text(const struct buffer *text, bool takes_several)
{
	const char *at = text->data + strspn(text->data, TEXT_WHITE_SPACE);

	for (const char *end; *at == '{' && (end = find_end(text, at));) {
		at = end + 1 + strspn(end + 1, TEXT_WHITE_SPACE);
		if (!takes_several)
			break;
	}
	/* A whole line in braces that comes here is another program's. */
	const char *brace = memrchr(at, '}', strcspn(at, "\n"));
	const bool is_log = brace && !memchr(at, '[', (size_t)(brace - at));

	return *at && !is_lone_brace(at) && (is_log || strncmp(at, "{\"", 2) != 0) ? at : NULL;
}

/* One after the other, as clush -b and dshbak print them. */
static bool find_several(const struct buffer *text, struct fault *fault)
{
	const char *end = NULL;
	const char *start = find_object(text, buffer_text(text), &end);

	if (!start || !find_object(text, next_line(end), &(const char *){ NULL }))
		return false;
	buffer_add_text(&fault->cause, "it has the JSON of several hosts; this takes the first");
	buffer_printf(&fault->filter, "sed -n %zu,%zup", line_number(text->data, start),
		      line_number(text->data, end));
	return true;
}

static bool find_banner(const struct buffer *text, bool takes_several, struct fault *fault)
{
	const char *end = NULL;
	const char *start = find_object(text, buffer_text(text), &end);
	const char *other = start ? find_other_text(text, takes_several) : NULL;

	if (!other || (other > start && other < next_line(end)))
		return false;
	buffer_printf(&fault->cause, "line %zu: not JSON, but text %s it, such as %s",
		      line_number(text->data, other), other < start ? "before" : "after",
		      other < start ? "an ssh banner" : "a message of ssh or srun");
	if (is_lone_brace(start) && end[-1] == '\n')
		buffer_add_text(&fault->filter, KEEP_JSON);
	else if (takes_several && next_line(start) > end)
		buffer_add_text(&fault->filter, "grep '^{\"'");
	else
		buffer_printf(&fault->filter, "sed -n %zu,%zup", line_number(text->data, start),
			      line_number(text->data, end));
	return true;
}

/* Whether a command can read it again, and name it. */
static bool is_plain_file(const char *path)
{
	struct stat about;

	return strcmp(path, "-") != 0 && strncmp(path, "/dev/fd/", 8) != 0 &&
	       strcmp(path, "/dev/stdin") != 0 && strlen(path) <= MOST_PATH_LENGTH &&
	       strcmp(TEXT_SHOWN(path), path) == 0 && stat(path, &about) == 0 &&
	       S_ISREG(about.st_mode);
}

/* host.json becomes host-fixed.json, and host.json.gz becomes host.json.gz-fixed.json. */
static void name_result(char *result, size_t size, const char *path)
{
	const char *suffix = strrchr(path, '.');
	const size_t length =
		suffix && strcmp(suffix, ".json") == 0 ? (size_t)(suffix - path) : strlen(path);

	snprintf(result, size, "%.*s-fixed.json", (int)length, path);
}

/* Writes none that would overwrite a file. */
static void write_command(struct buffer *out, const char *path, const char *filter)
{
	const char *later = strstr(filter, " | ") ? strstr(filter, " | ") : strchr(filter, '\0');
	char result[MOST_PATH_LENGTH + 16];

	name_result(result, sizeof(result), path);
	if (access(result, F_OK) == 0)
		return;
	buffer_printf(out, "%.*s <", (int)(later - filter), filter);
	buffer_add_word(out, path);
	buffer_printf(out, "%s >", later);
	buffer_add_word(out, result);
}

/* Callers put the path before it. A command that is then cut short would write elsewhere. */
static void write_message(struct error *error, const char *path, const struct fault *fault)
{
	const char *cause = buffer_text(&fault->cause);
	struct buffer command = { 0 };

	if (is_plain_file(path))
		write_command(&command, path, buffer_text(&fault->filter));
	error_format(error, "%s. Fix it with: %s", cause, buffer_text(&command));
	if (!command.length || command.failed ||
	    strlen(path) + 2 + strlen(error->text) >= sizeof(error->text) - 1)
		error_format(error, "%s. Pipe it through: %s", cause, buffer_text(&fault->filter));
	buffer_free(&command);
}

bool json_file_explain(const struct json_file *file, bool takes_several, struct error *error)
{
	const char *text = buffer_text(&file->text);
	struct fault fault = { 0 };

	if (file->decoder)
		buffer_printf(&fault.filter, "%s | ", file->decoder);

	const bool has_bare_object = find_object(&file->text, text, &(const char *){ NULL });
	const bool found = find_compression(text, &fault) ||
			   (!has_bare_object && find_prefixes(text, takes_several, &fault)) ||
			   (!takes_several && find_several(&file->text, &fault)) ||
			   find_banner(&file->text, takes_several, &fault);

	if (found)
		write_message(error, file->path, &fault);
	buffer_free(&fault.cause);
	buffer_free(&fault.filter);
	return found;
}
