/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/output/table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/text.h"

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

void table_add(struct table *table, enum colour colour, const char *format, ...)
{
	struct table_cell *cell = ARRAY_ADD(table->cells);
	char text[1024];
	char shown[sizeof(text)];
	va_list arguments;

	if (!cell) {
		table->text.failed = true;
		return;
	}
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_escape(shown, sizeof(shown), text, TEXT_PRINTABLE);
	*cell = (struct table_cell){ table->text.length, 0, colour };
	for (const char *at = shown; *at; at++)
		cell->width += (*at & 0xc0) != 0x80;
	buffer_add(&table->text, shown, strlen(shown) + 1);
}

void table_start(struct table *table, const char *titles)
{
	*table = (struct table){ 0 };
	for (; *titles; table->columns++) {
		const size_t length = strcspn(titles, " ");

		table_add(table, COLOUR_BOLD, "%.*s", (int)length, titles);
		titles += length + (titles[length] != '\0');
	}
}

static void write_row(const struct table *table, const struct table_cell *cells,
		      const size_t *widths, struct buffer *out)
{
	size_t gap = 0;

	for (size_t i = 0; i < table->columns; i++) {
		const struct table_cell *cell = &cells[i];

		if (cell->width) {
			buffer_printf(out, "%*s%s%s%s", (int)gap, "",
				      cell->colour ? colour_code(cell->colour) : "",
				      table->text.data + cell->offset,
				      cell->colour ? colour_code(COLOUR_NONE) : "");
			gap = 0;
		}
		gap += widths[i] - cell->width + 2;
	}
	buffer_add(out, "\n", 1);
}

void table_finish(struct table *table, struct buffer *out)
{
	size_t widths[TABLE_MAX_COLUMNS] = { 0 };
	const size_t columns = table->columns;

	assert(columns > 0 && columns <= TABLE_MAX_COLUMNS);
	for (size_t i = 0; i < table->cells.count; i++)
		if (table->cells.items[i].width > widths[i % columns])
			widths[i % columns] = table->cells.items[i].width;
	out->failed |= table->text.failed;
	for (size_t i = 0; !out->failed && i + columns <= table->cells.count; i += columns)
		write_row(table, &table->cells.items[i], widths, out);
	free(table->cells.items);
	buffer_free(&table->text);
}
