/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The one writer of rdma-mapctl. A command describes its columns once, and this prints the rows as
 * a table, as the fields that -o names, or as JSON. It also wraps and colours free text.
 */
#ifndef CTL_OUTPUT_WRITER_H
#define CTL_OUTPUT_WRITER_H

#include "rdmamap.h"
#include "util/json_writer.h"

enum colour {
	COLOUR_NONE,
	COLOUR_BOLD,
	COLOUR_GREEN,
	COLOUR_YELLOW,
	COLOUR_RED,
	COLOUR_DIM
};

/* How a cell's text appears in JSON. An empty text is null, except in a list. */
enum column_type {
	COLUMN_TEXT,
	COLUMN_NUMBER,	/* null unless the text is a whole number */
	COLUMN_FLAG,	/* the text is "true" or "false" */
	COLUMN_NUMBERS, /* a list; the text has commas between the numbers */
};

enum output_format {
	IN_TABLE = 1 << 0,
	IN_FIELDS = 1 << 1,
	IN_JSON = 1 << 2,
};

/*
 * A value that a table shows differently from -o, such as a rate with its unit, is two columns of
 * one name with different formats.
 */
struct column {
	const char *name;
	const char *title; /* by default the name in capitals, with "-" for "_" */
	enum column_type type;
	uint32_t only; /* the formats that have this column, or 0 for all three */
};

/* One value of one row. The command fills in the text, and perhaps the colour. */
struct cell {
	const void *row;
	const void *context; /* from struct rows */
	size_t column;	     /* an index into the description's columns */
	struct buffer text;  /* not escaped; left empty if the value does not apply */
	enum colour colour;
};

struct description {
	const struct column *columns; /* ends with a column that has no name */
	/* The names of the table's columns, with commas; NULL for all that a table may show. */
	const char *table;
	bool is_list; /* the table has no titles, and its rows are indented */
	void (*fill)(struct cell *cell);
	/* Optional. Every field of the row's answer is then a column too, after those above. */
	const struct rdmamap_answer *(*answer_of)(const void *row);
};

struct rows {
	const struct description *description;
	const void *items;
	size_t item_size;
	size_t count;
	const void *context;
	const char *hidden; /* optional: a column that is left out, unless -o asks for it */
};

/* The rows of an ARRAY(). More members of struct rows may follow. */
#define ROWS(described, array, ...)                                 \
	(&(const struct rows){ .description = (described),          \
			       .items = (array).items,              \
			       .item_size = sizeof(*(array).items), \
			       .count = (array).count,              \
			       __VA_ARGS__ })

/* These two fill a cell. A negative number does not apply. */
void cell_number(struct cell *cell, int64_t number);
void cell_flag(struct cell *cell, bool flag);

/* Appends the names that -o accepts, each after a space. */
void writer_list_fields(struct buffer *names, const struct description *description);

/* Writes the titles, and the rows aligned below them. */
void writer_table(struct buffer *out, const struct rows *rows);
/* Writes a line for each row, with the fields that the list @names chooses. */
void writer_fields(struct buffer *out, const struct rows *rows, const char *names);
/* Writes the fields in @names, or a table if @names is NULL. Without rows it writes nothing. */
void writer_text(struct buffer *out, const struct rows *rows, const char *names);
/* Writes an array with an object for each row. */
void writer_json(struct json_writer *json, const char *key, const struct rows *rows);
/* Writes one row into the open object, for a caller that has more members to add. */
void writer_members(struct json_writer *json, const struct rows *rows, size_t row);

/* The sequence that starts @colour, or ends any for COLOUR_NONE; empty unless colour is wanted. */
const char *colour_code(enum colour colour);

/* Appends @text, and escapes the bytes that a terminal would act on. */
void writer_shown(struct buffer *out, const char *text);
/* Appends @head and the escaped @text, wrapped into lines that are indented as far as @head. */
void writer_paragraph(struct buffer *out, const char *head, const char *text);
/* Appends each of @lines after @indent. They are never wrapped, so that they can be pasted. */
void writer_lines(struct buffer *out, const char *indent, const char *lines);
/* Writes @lines as an array of strings. */
void writer_lines_json(struct json_writer *json, const char *key, const char *lines);

#endif
