/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/mesh/matrix.h"

#include "ctl/output/table.h"

#define MAX_HOSTS 12
/* Beyond this, the columns have numbers in place of names. */
#define MAX_WIDTH 96

struct matrix_cell {
	size_t paths;
	size_t failed;
	bool is_unconfirmed;
};

struct matrix {
	const struct mesh_host *hosts[MAX_HOSTS]; /* by name */
	size_t count;
	bool numbered;
	bool leaves_out_crossings;
	bool has_unconfirmed;
	struct matrix_cell cells[MAX_HOSTS][MAX_HOSTS];
};

static int compare_host_names(const void *left, const void *right)
{
	const struct mesh_host *const *a = left;
	const struct mesh_host *const *b = right;

	return strverscmp((*a)->name, (*b)->name);
}

static bool choose_hosts(struct matrix *matrix, const struct mesh *mesh)
{
	size_t width = 0;

	ARRAY_FOR_EACH(host, mesh->hosts) {
		if (!host->has_result && !mesh_tried(&host->counts, MESH_TO))
			continue;
		if (matrix->count == MAX_HOSTS)
			return false;
		matrix->hosts[matrix->count++] = host;
		width += strlen(host->name) + 2;
	}
	array_sort(matrix->hosts, matrix->count, sizeof(const struct mesh_host *),
		   compare_host_names);
	matrix->numbered = matrix->count && width + width / matrix->count > MAX_WIDTH;
	return mesh->paths.count;
}

static size_t place_of(const struct matrix *matrix, const struct mesh_host *host)
{
	size_t place = 0;

	while (place + 1 < matrix->count && matrix->hosts[place] != host)
		place++;
	return place;
}

static bool is_unconfirmed(const struct mesh_path *path)
{
	return path->is_unknown[MESH_STEP_RDMA] || path->server != MESH_SERVER_FINE;
}

static void count_paths(struct matrix *matrix, const struct mesh *mesh)
{
	ARRAY_FOR_EACH(path, mesh->paths) {
		const size_t from = place_of(matrix, mesh_host_of(mesh, path, MESH_FROM));
		const size_t to = place_of(matrix, mesh_host_of(mesh, path, MESH_TO));

		matrix->leaves_out_crossings |= path->crosses_rails;
		matrix->has_unconfirmed |= is_unconfirmed(path);
		matrix->cells[from][to].is_unconfirmed |= is_unconfirmed(path);
		matrix->cells[from][to].paths += !path->crosses_rails;
		matrix->cells[from][to].failed += !path->crosses_rails && path->failed;
	}
}

static void add_cell(struct table *table, const struct matrix_cell *cell)
{
	const char *mark = cell->is_unconfirmed ? "?" : "";

	if (!cell->paths)
		table_add(table, COLOUR_DIM, "-");
	else if (!cell->failed)
		table_add(table, cell->is_unconfirmed ? COLOUR_YELLOW : COLOUR_GREEN, "ok%s", mark);
	else
		table_add(table, cell->failed == cell->paths ? COLOUR_RED : COLOUR_YELLOW,
			  "%zu/%zu%s", cell->paths - cell->failed, cell->paths, mark);
}

static void add_row(struct table *table, const struct matrix *matrix, size_t row)
{
	if (matrix->numbered)
		table_add(table, COLOUR_NONE, "%2zu %s", row + 1, matrix->hosts[row]->name);
	else
		table_add(table, COLOUR_NONE, "%s", matrix->hosts[row]->name);
	for (size_t column = 0; column < matrix->count; column++)
		add_cell(table, &matrix->cells[row][column]);
}

void mesh_write_matrix(struct buffer *out, const struct mesh *mesh)
{
	struct matrix matrix = { 0 };

	if (mesh->failed || !choose_hosts(&matrix, mesh))
		return;

	struct table table = { .columns = matrix.count + 1 };

	count_paths(&matrix, mesh);
	table_add(&table, COLOUR_BOLD, "FROM\\TO");
	for (size_t i = 0; i < matrix.count; i++)
		if (matrix.numbered)
			table_add(&table, COLOUR_BOLD, "%zu", i + 1);
		else
			table_add(&table, COLOUR_BOLD, "%s", matrix.hosts[i]->name);
	for (size_t row = 0; row < matrix.count; row++)
		add_row(&table, &matrix, row);
	table_finish(&table, out);
	if (mesh->failures)
		buffer_printf(out, "N/M: N of M paths work. -: none was tried.%s\n",
			      matrix.leaves_out_crossings
				      ? " Paths between unjoined rails are left out."
				      : "");
	if (matrix.has_unconfirmed)
		buffer_add_text(out, "?: some of these paths were not fully tested; see below.\n");
	buffer_add_text(out, "\n");
}
