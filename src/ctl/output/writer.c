/* SPDX-License-Identifier: BSD-2-Clause */
/* Prints described rows as a table, as chosen fields or as JSON, and wraps free text. */
#include "ctl/output/writer.h"

#include <assert.h>
#include <ctype.h>
#include <unistd.h>

#include "query/fields.h"
#include "util/array.h"
#include "util/text.h"

#define LINE_WIDTH 96
#define COLUMN_GAP 2
#define NAME_SIZE 48

/* A column that is to be printed: one of the description's own, or a field of the answer. */
struct chosen_column {
	const struct column *own;
	const struct field *field;
	size_t width;
};

typedef ARRAY(struct chosen_column) chosen_columns;

struct table_cell {
	size_t offset; /* of its escaped text, in the table's */
	size_t width;
	enum colour colour;
};

struct table {
	chosen_columns columns;
	ARRAY(struct table_cell) cells;
	struct buffer text;
};

static bool colour_is_wanted(void)
{
	const char *refused = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(refused && *refused) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

const char *colour_code(enum colour colour)
{
	static const char *const codes[] = { "\033[0m",	 "\033[1m",  "\033[32m",
					     "\033[33m", "\033[31m", "\033[2m" };
	static int wanted = -1;

	if (wanted < 0)
		wanted = colour_is_wanted();
	return wanted ? codes[colour] : "";
}

static void add_escaped(struct buffer *out, const char *text, size_t length, unsigned int escapes)
{
	const size_t size = 4 * length + 1;
	char *part = strndup(text, length);
	char *shown = malloc(size);

	if (part && shown)
		buffer_add_text(out, text_escape(shown, size, part, escapes));
	else
		out->failed = true;
	free(shown);
	free(part);
}

void cell_number(struct cell *cell, int64_t number)
{
	if (number >= 0)
		buffer_printf(&cell->text, "%jd", (intmax_t)number);
}

void cell_flag(struct cell *cell, bool flag)
{
	buffer_add_text(&cell->text, flag ? "true" : "false");
}

static bool is_in(const struct column *column, enum output_format format)
{
	return !column->only || (column->only & format);
}

static bool is_hidden(const struct rows *rows, const char *name)
{
	return rows->hidden && strcmp(rows->hidden, name) == 0;
}

void writer_list_fields(struct buffer *names, const struct description *description)
{
	for (const struct field *field = fields; description->answer_of && field->name; field++)
		buffer_printf(names, " %s", field->name);
	for (const struct column *column = description->columns; column->name; column++)
		if (is_in(column, IN_FIELDS))
			buffer_printf(names, " %s", column->name);
}

static struct chosen_column find_column(const struct description *description, const char *name,
					enum output_format format)
{
	for (const struct column *column = description->columns; column->name; column++)
		if (is_in(column, format) && strcmp(column->name, name) == 0)
			return (struct chosen_column){ .own = column };

	const struct field *field = field_find(name);

	assert(field && description->answer_of);
	return (struct chosen_column){ .field = field };
}

/* Appends the columns in the list @names, or all of this format if that is NULL. */
static int choose_columns(chosen_columns *chosen, const struct rows *rows, const char *names,
			  enum output_format format)
{
	const struct description *description = rows->description;
	int err = 0;

	for (const struct column *column = description->columns; !names && column->name; column++)
		if (!err && is_in(column, format) && !is_hidden(rows, column->name))
			err = ARRAY_APPEND(*chosen, { .own = column });
	for (char name[NAME_SIZE]; !err && text_list_next(&names, name, sizeof(name));)
		if (format == IN_FIELDS || !is_hidden(rows, name))
			err = ARRAY_APPEND(*chosen, find_column(description, name, format));
	return err;
}

static const void *row_at(const struct rows *rows, size_t row)
{
	return (const char *)rows->items + row * rows->item_size;
}

/* Fills @cell anew, and returns its text. */
static const char *fill_cell(struct cell *cell, const struct rows *rows, size_t row,
			     const struct chosen_column *column)
{
	const struct description *description = rows->description;

	buffer_clear(&cell->text);
	cell->row = row_at(rows, row);
	cell->context = rows->context;
	cell->colour = COLOUR_NONE;
	if (column->own) {
		cell->column = (size_t)(column->own - description->columns);
		description->fill(cell);
	} else {
		buffer_add_text(&cell->text,
				FIELD_TEXT_OF(column->field, description->answer_of(cell->row)));
	}
	return buffer_text(&cell->text);
}

static void add_table_cell(struct table *table, struct chosen_column *column, const char *text,
			   enum colour colour)
{
	struct table_cell cell = { .offset = table->text.length, .colour = colour };

	writer_shown(&table->text, text);
	/* Each character has one byte that does not continue a UTF-8 sequence. */
	for (size_t i = cell.offset; i < table->text.length; i++)
		cell.width += (table->text.data[i] & 0xc0) != 0x80;
	if (cell.width > column->width)
		column->width = cell.width;
	buffer_add(&table->text, "", 1);
	table->text.failed |= ARRAY_APPEND(table->cells, cell) != 0;
}

static void add_title(struct table *table, struct chosen_column *column)
{
	const struct column *own = column->own;
	char title[NAME_SIZE];

	TEXT_COPY(title, own ? own->name : column->field->name);
	for (char *at = title; *at; at++)
		*at = (char)(*at == '_' ? '-' : toupper((unsigned char)*at));
	add_table_cell(table, column, own && own->title ? own->title : title, COLOUR_BOLD);
}

static void print_table(struct buffer *out, const struct table *table, const char *indent)
{
	size_t column = 0;

	ARRAY_FOR_EACH(cell, table->cells) {
		const size_t gap = table->columns.items[column].width - cell->width + COLUMN_GAP;

		buffer_printf(out, "%s%s%s%s", column ? "" : indent,
			      cell->colour ? colour_code(cell->colour) : "",
			      table->text.data + cell->offset,
			      cell->colour ? colour_code(COLOUR_NONE) : "");
		if (++column < table->columns.count) {
			buffer_printf(out, "%*s", (int)gap, "");
		} else {
			buffer_add_text(out, "\n");
			column = 0;
		}
	}
}

void writer_table(struct buffer *out, const struct rows *rows)
{
	struct table table = { 0 };
	struct cell cell = { 0 };

	out->failed |=
		choose_columns(&table.columns, rows, rows->description->table, IN_TABLE) != 0;
	ARRAY_FOR_EACH(column, table.columns)
		if (!rows->description->is_list)
			add_title(&table, column);
	for (size_t row = 0; row < rows->count; row++)
		ARRAY_FOR_EACH(column, table.columns) {
			const char *text = text_or_dash(fill_cell(&cell, rows, row, column));

			add_table_cell(&table, column, text, cell.colour);
			out->failed |= cell.text.failed;
		}
	out->failed |= table.text.failed;
	if (!out->failed)
		print_table(out, &table, rows->description->is_list ? "  " : "");
	buffer_free(&cell.text);
	buffer_free(&table.text);
	free(table.cells.items);
	free(table.columns.items);
}

void writer_fields(struct buffer *out, const struct rows *rows, const char *names)
{
	chosen_columns columns = { 0 };
	struct cell cell = { 0 };

	out->failed |= choose_columns(&columns, rows, names, IN_FIELDS) != 0;
	for (size_t row = 0; row < rows->count; row++) {
		ARRAY_FOR_EACH(column, columns) {
			const char *text = text_or_dash(fill_cell(&cell, rows, row, column));

			if (column != columns.items)
				buffer_add_text(out, " ");
			/* A name that is not UTF-8 stays as it is, so that a script can use it. */
			add_escaped(out, text, strlen(text),
				    TEXT_SPACE | (column->field ? TEXT_CONTROL : TEXT_PRINTABLE));
			out->failed |= cell.text.failed;
		}
		buffer_add_text(out, "\n");
	}
	buffer_free(&cell.text);
	free(columns.items);
}

void writer_text(struct buffer *out, const struct rows *rows, const char *names)
{
	if (names)
		writer_fields(out, rows, names);
	else if (rows->count)
		writer_table(out, rows);
}

static void add_number(struct json_writer *json, const char *key, const char *text)
{
	int64_t number = 0;

	if (text_to_number(text, INT64_MIN, INT64_MAX, &number))
		json_add_number(json, key, number);
	else
		json_add_null(json, key);
}

static void add_numbers(struct json_writer *json, const char *key, const char *list)
{
	json_begin_array(json, key);
	for (char item[NAME_SIZE]; text_list_next(&list, item, sizeof(item)) && item[0];)
		add_number(json, NULL, item);
	json_end_array(json);
}

static void add_member(struct json_writer *json, const struct column *column, const char *text)
{
	if (column->type == COLUMN_NUMBERS)
		add_numbers(json, column->name, text);
	else if (column->type == COLUMN_NUMBER)
		add_number(json, column->name, text);
	else if (column->type == COLUMN_FLAG && *text)
		json_add_bool(json, column->name, strcmp(text, "true") == 0);
	else
		json_add_optional_text(json, column->name, text);
}

void writer_members(struct json_writer *json, const struct rows *rows, size_t row)
{
	const struct description *description = rows->description;
	struct cell cell = { 0 };

	for (const struct column *column = description->columns; column->name; column++) {
		if (!is_in(column, IN_JSON) || is_hidden(rows, column->name))
			continue;
		add_member(json, column,
			   fill_cell(&cell, rows, row, &(struct chosen_column){ .own = column }));
		json->buffer->failed |= cell.text.failed;
	}
	if (description->answer_of)
		fields_write_json(json, description->answer_of(row_at(rows, row)));
	buffer_free(&cell.text);
}

void writer_json(struct json_writer *json, const char *key, const struct rows *rows)
{
	json_begin_array(json, key);
	for (size_t row = 0; row < rows->count; row++) {
		json_begin_object(json, NULL);
		writer_members(json, rows, row);
		json_end_object(json);
	}
	json_end_array(json);
}

void writer_shown(struct buffer *out, const char *text)
{
	add_escaped(out, text, strlen(text), TEXT_PRINTABLE);
}

void writer_paragraph(struct buffer *out, const char *head, const char *text)
{
	const size_t indent = strlen(head);
	size_t column = indent;

	buffer_add_text(out, head);
	while (*text) {
		const size_t length = strcspn(text, " ");

		if (column > indent && column + 1 + length > LINE_WIDTH) {
			buffer_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (column > indent) {
			buffer_add(out, " ", 1);
			column++;
		}
		add_escaped(out, text, length, TEXT_PRINTABLE);
		column += length;
		text += length + (text[length] != '\0');
	}
	buffer_add(out, "\n", 1);
}

void writer_lines(struct buffer *out, const char *indent, const char *lines)
{
	while (*lines) {
		const size_t length = strcspn(lines, "\n");

		buffer_add_text(out, indent);
		add_escaped(out, lines, length, TEXT_PRINTABLE);
		buffer_add(out, "\n", 1);
		lines += length + (lines[length] != '\0');
	}
}

void writer_lines_json(struct json_writer *json, const char *key, const char *lines)
{
	struct buffer line = { 0 };

	json_begin_array(json, key);
	while (*lines) {
		const size_t length = strcspn(lines, "\n");

		buffer_clear(&line);
		buffer_add(&line, lines, length);
		json_add_text(json, NULL, buffer_text(&line));
		json->buffer->failed |= line.failed;
		lines += length + (lines[length] != '\0');
	}
	json_end_array(json);
	buffer_free(&line);
}
