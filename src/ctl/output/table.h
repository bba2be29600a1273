/* SPDX-License-Identifier: BSD-2-Clause */
/* Aligned tables, and colour. */
#ifndef CTL_OUTPUT_TABLE_H
#define CTL_OUTPUT_TABLE_H

#include "util/array.h"
#include "util/buffer.h"

enum colour {
	COLOUR_NONE,
	COLOUR_BOLD,
	COLOUR_GREEN,
	COLOUR_YELLOW,
	COLOUR_RED,
	COLOUR_DIM
};

/* The sequence that starts @colour, or ends any for COLOUR_NONE; empty unless colour is wanted. */
const char *colour_code(enum colour colour);

struct table_cell {
	size_t offset; /* in the table's text */
	size_t width;
	enum colour colour;
};

#define TABLE_MAX_COLUMNS 16

/* Start with columns set and the rest zero. */
struct table {
	size_t columns;
	ARRAY(struct table_cell) cells;
	struct buffer text;
};

/* Fills the next cell, row by row. The text is escaped for a terminal. */
void table_add(struct table *table, enum colour colour, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Sets the number of columns and adds their titles, which are separated by spaces. */
void table_start(struct table *table, const char *titles);
/* Appends the table to @out, and frees it. */
void table_finish(struct table *table, struct buffer *out);

#endif
