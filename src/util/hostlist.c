/* SPDX-License-Identifier: BSD-2-Clause */
/* Expands ranges of host names, and reads host files. */
#include "util/hostlist.h"

#include <stdio.h>
#include <strings.h>

#include "util/address.h"
#include "util/buffer.h"
#include "util/text.h"

#define NAME_SIZE 256
#define DIGITS "0123456789"
#define SEPARATORS ",;" TEXT_WHITE_SPACE /* between the words of a host file */
#define MOST_DIGITS 9
#define MOST_FILE_SIZE (16 << 20)

struct expansion {
	hostlist *names;
	const char *text; /* the whole list, for messages */
	struct error *error;
	char name[NAME_SIZE];
};

/* Returns the first "[" in the @length bytes of @text that does not start an IPv6 address. */
static const char *find_range(const char *text, size_t length)
{
	for (const char *at = text; (at = memchr(at, '[', length - (size_t)(at - text))); at++)
		if (at[strcspn(at, ":]")] != ':')
			return at;
	return NULL;
}

bool hostlist_has_range(const char *text)
{
	const char *range = find_range(text, strlen(text));

	/* An IPv4 address may have brackets too, before a port. */
	return range && range[strcspn(range, ".]")] != '.';
}

static int refuse(const struct expansion *expansion, const char *why)
{
	return error_set(expansion->error, -EINVAL, "\"%.200s\" %s", expansion->text, why);
}

/* A host file may repeat a host for each of its processors, so a repetition is not added. */
static int add_name(const struct expansion *expansion)
{
	hostlist *names = expansion->names;

	if (names->count && strcmp(names->items[names->count - 1], expansion->name) == 0)
		return 0;
	if (names->count == HOSTLIST_MOST_NAMES)
		return error_set(expansion->error, -EINVAL, "a list may have at most %d hosts",
				 HOSTLIST_MOST_NAMES);

	char **added = ARRAY_ADD(*names);

	return added && (*added = strdup(expansion->name)) ? 0 : -ENOMEM;
}

/* Reads a number at *@at and moves past it. Returns -1 if there is none. */
static int64_t take_number(const char **at)
{
	const size_t digits = strspn(*at, DIGITS);
	const int64_t number = digits && digits <= MOST_DIGITS ? strtol(*at, NULL, 10) : -1;

	*at += digits;
	return number;
}

/*
 * Adds every name that starts with the first @length bytes of expansion->name, and goes on as the
 * text from @rest to @end says. Each level of the recursion adds a digit, so NAME_SIZE bounds it.
 */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int expand(struct expansion *expansion, size_t length, const char *rest, const char *end)
{
	const char *range = find_range(rest, (size_t)(end - rest));
	const size_t plain = (size_t)((range ? range : end) - rest);

	if (length + plain + MOST_DIGITS >= NAME_SIZE)
		return refuse(expansion, "has a name that is too long");
	memcpy(expansion->name + length, rest, plain);
	length += plain;
	expansion->name[length] = '\0';
	if (!range)
		return length ? add_name(expansion) : refuse(expansion, "has an empty name");

	const char *after = range + strcspn(range, "]") + 1;
	int err = 0;

	for (const char *at = range + 1; !err && at < after; at++) {
		const int width = (int)strspn(at, DIGITS);
		const int64_t first = take_number(&at);
		const int64_t last = *at == '-' ? (at++, take_number(&at)) : first;

		if (first < 0 || last < first || (*at != ',' && *at != ']') || after > end)
			return refuse(expansion,
				      "has a malformed range. Write it as in node[01-16,20]");
		for (int64_t number = first; !err && number <= last; number++)
			err = expand(expansion,
				     length + (size_t)snprintf(expansion->name + length,
							       NAME_SIZE - length, "%0*jd", width,
							       (intmax_t)number),
				     after, end);
	}
	return err;
}

/* Returns the end of the name at @text. A separator between brackets does not end it. */
static const char *find_end(const char *text, const char *separators)
{
	while (*text && !strchr(separators, *text))
		text += *text == '[' ? strcspn(text, "]") : 1;
	return text;
}

int hostlist_expand(hostlist *names, const char *text, struct error *error)
{
	struct expansion expansion = { names, text, error, "" };

	for (const char *start = text, *end;; start = end + (*end == ',')) {
		start += strspn(start, TEXT_WHITE_SPACE);
		end = find_end(start, "," TEXT_WHITE_SPACE);

		const int err = expand(&expansion, 0, start, end);

		end += strspn(end, TEXT_WHITE_SPACE);
		if (err || !*end)
			return err;
	}
}

static int add_word(hostlist *names, const char *start, size_t length, struct error *error)
{
	char word[NAME_SIZE];
	char host[NAME_SIZE];

	if (length >= sizeof(word))
		return error_set(error, -EINVAL, "the name is too long");
	snprintf(word, sizeof(word), "%.*s", (int)length, start);
	ip_split_port(host, sizeof(host), strchr(word, '@') ? strchr(word, '@') + 1 : word);
	return hostlist_expand(names, host, error);
}

/* True for a word that describes the host before it: a number, or a part of "slots = 8". */
static bool is_setting(const char *word, size_t length)
{
	return memchr(word, '=', length) || strspn(word, DIGITS) == length ||
	       word[length + strspn(word + length, TEXT_WHITE_SPACE)] == '=';
}

static int add_line(hostlist *names, char *line, struct error *error)
{
	int err = 0;

	line[strcspn(line, "#")] = '\0';
	line += strspn(line, SEPARATORS);
	for (const char *word = line, *end; !err && *word; word = end + strspn(end, SEPARATORS)) {
		end = find_end(word, SEPARATORS);
		if (word == line || !is_setting(word, (size_t)(end - word)))
			err = add_word(names, word, (size_t)(end - word), error);
	}
	return err;
}

/* A line ends with LF, CR LF or CR. */
static int add_lines(hostlist *names, char *text, const char *path, struct error *error)
{
	for (size_t number = 1; text && *text; number++) {
		struct error cause = { "" };
		const bool ends_with_two = strncmp(text + strcspn(text, "\r\n"), "\r\n", 2) == 0;
		const int err = add_line(names, strsep(&text, "\r\n"), &cause);

		if (err)
			return error_set(error, err, "%s:%zu: %s", path, number, cause.text);
		if (ends_with_two)
			text++;
	}
	return 0;
}

int hostlist_read_file(hostlist *names, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	int err = buffer_read_input(&text, path, MOST_FILE_SIZE);

	if (!err)
		err = buffer_to_utf8(&text);
	if (err == -EFBIG)
		err = error_set(error, -EINVAL,
				"%s is larger than %d MiB, the limit for a host file", path,
				MOST_FILE_SIZE >> 20);
	else if (err)
		err = error_set(error, -EINVAL, "cannot read %s: %s", path, strerror(-err));
	else if (strlen(buffer_text(&text)) != text.length)
		err = error_set(error, -EINVAL, "%s is not a text file", path);
	else
		err = add_lines(names, text.data, path, error);
	buffer_free(&text);
	return err || names->count ? err : error_set(error, -EINVAL, "%s names no host", path);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

void hostlist_sort(hostlist *names)
{
	size_t kept = 0;

	array_sort(names->items, names->count, sizeof(*names->items), compare_names);
	ARRAY_FOR_EACH(name, *names) {
		if (kept && strcmp(*name, names->items[kept - 1]) == 0)
			free(*name);
		else
			names->items[kept++] = *name;
	}
	names->count = kept;
}

bool hostlist_same_host(const char *a, const char *b)
{
	const size_t length = strcspn(a, ".");

	return strcasecmp(a, b) == 0 || (length == strcspn(b, ".") && (!a[length] || !b[length]) &&
					 strncasecmp(a, b, length) == 0);
}

void hostlist_free(hostlist *names)
{
	ARRAY_FOR_EACH(name, *names)
		free(*name);
	free(names->items);
	*names = (hostlist){ 0 };
}
