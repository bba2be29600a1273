/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/load.h"

#include <stdio.h>
#include <sys/stat.h>

#include "ctl/commands/compare/mesh/read.h"
#include "ctl/commands/compare/runs.h"
#include "ctl/common/status.h"
#include "host/recording.h"
#include "util/json_file.h"
#include "util/text.h"

/* One file may hold the results of a whole cluster. */
#define MAX_FILE_SIZE (512 << 20)

struct input_file {
	const char *path;
	size_t position;
	dev_t device;
	ino_t inode;
	bool is_repeated;
};

struct loader {
	struct cluster *cluster;
	struct mesh *mesh;
	struct json_tokener *reader;
	bool saw_result;
	/* The file at hand. */
	struct json_file file;
	size_t offset;
	size_t line;
};

static int fail_on_json(const struct loader *loader, const char *start, struct error *error)
{
	if (json_file_explain(&loader->file, true, error))
		return fail(STATUS_BAD_INPUT, "%s: %s", loader->file.path, error->text);
	if (*start != '{')
		return fail(
			STATUS_BAD_INPUT,
			"%s: line %zu: not JSON of rdma-mapctl record or rdma-mapctl ping --json",
			loader->file.path, loader->line);
	if (json_tokener_get_error(loader->reader) == json_tokener_success)
		return fail(STATUS_BAD_INPUT, "%s: %s", loader->file.path, error->text);
	if (json_tokener_get_error(loader->reader) == json_tokener_continue)
		return fail(STATUS_BAD_INPUT, "%s: %s. The file was cut short: make it again",
			    loader->file.path, error->text);
	return fail(STATUS_BAD_INPUT,
		    "%s: %s. If several hosts wrote to it at once, their output is mixed: let each "
		    "write its own file",
		    loader->file.path, error->text);
}

static int take_document(struct loader *loader, struct origin *origin, struct json_object *root,
			 size_t size)
{
	const char *place = origin->place ? strdupa(origin->place) : origin->path;
	struct host host = { 0 };
	struct error error;

	if (mesh_is_result(root)) {
		loader->saw_result = true;
		if (mesh_read(loader->mesh, origin, root, &error))
			return fail(STATUS_BAD_INPUT, "%s: %s", place, error.text);
		return STATUS_OK;
	}
	if (!json_object_object_get_ex(root, "format", NULL))
		return fail(STATUS_BAD_INPUT,
			    "%s: not a recording, nor a result of ping. Make one with rdma-mapctl "
			    "record or rdma-mapctl ping --json",
			    place);
	if (size > RECORDING_MAX_SIZE)
		return fail(STATUS_BAD_INPUT, "%s: " RECORDING_TOO_LARGE, place);
	if (recording_read(&host, root, &error))
		return fail(STATUS_BAD_INPUT, "%s: %s", place, error.text);

	const int status = cluster_add(loader->cluster, origin, &host);

	host_free(&host);
	return status;
}

/* Moves on from @start to the next document, past all that has been parsed. */
static void advance(struct loader *loader, size_t start)
{
	const char *text = buffer_text(&loader->file.text);

	loader->offset += strspn(text + loader->offset, TEXT_WHITE_SPACE);
	loader->line += json_count_lines(text + start, loader->offset - start);
}

static int load_document(struct loader *loader, bool is_first)
{
	const char *text = buffer_text(&loader->file.text);
	const size_t start = loader->offset;
	const size_t line = loader->line;
	struct origin origin = { .path = loader->file.path };
	struct error error;
	struct json_object *root = json_read_next(loader->reader, text, loader->file.text.length,
						  &loader->offset, &error);

	if (!root)
		return fail_on_json(loader, text + start, &error);

	const size_t size = loader->offset - start;

	advance(loader, start);

	const bool alone = is_first && loader->offset == loader->file.text.length;

	if (!alone && asprintf(&origin.place, "%s:%zu", loader->file.path, line) < 0) {
		json_object_put(root);
		return fail_out_of_memory();
	}

	const int status = take_document(loader, &origin, root, size);

	origin_free(&origin);
	json_object_put(root);
	return status;
}

static int read_text(struct loader *loader, const char *path)
{
	const int err = json_file_read(&loader->file, path, MAX_FILE_SIZE);

	if (err == -EFBIG)
		return fail(STATUS_BAD_INPUT,
			    "%s: larger than %d MiB, the limit for one file. Let each host write "
			    "its own",
			    path, MAX_FILE_SIZE >> 20);
	return err ? fail(STATUS_BAD_INPUT, "%s: cannot read the file: %s", path, strerror(-err))
		   : STATUS_OK;
}

static int load_file(struct loader *loader, const char *path)
{
	loader->offset = 0;
	loader->line = 1;

	int status = read_text(loader, path);

	if (status)
		return status;
	advance(loader, 0);
	if (loader->offset == loader->file.text.length &&
	    ARRAY_APPEND(loader->mesh->empty_files, path))
		return fail_out_of_memory();
	for (bool first = true; !status && loader->offset < loader->file.text.length; first = false)
		status = load_document(loader, first);
	return status;
}

static int compare_positions(const void *left, const void *right)
{
	return COMPARE(((const struct input_file *)left)->position,
		       ((const struct input_file *)right)->position);
}

static int compare_inodes(const void *left, const void *right)
{
	const struct input_file *a = left;
	const struct input_file *b = right;

	if (a->device != b->device)
		return COMPARE(a->device, b->device);
	return a->inode != b->inode ? COMPARE(a->inode, b->inode) : compare_positions(a, b);
}

static void find_repeats(struct input_file *files, const char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct stat about;

		if (stat(paths[i], &about))
			about = (struct stat){ 0 };
		files[i] = (struct input_file){ paths[i], i, about.st_dev, .inode = about.st_ino };
	}
	array_sort(files, count, sizeof(*files), compare_inodes);
	for (size_t i = 1; i < count; i++)
		files[i].is_repeated = files[i].inode && files[i].inode == files[i - 1].inode &&
				       files[i].device == files[i - 1].device;
	array_sort(files, count, sizeof(*files), compare_positions);
}

/* Among results of ping, an empty file is a finding: its host may be the very fault. */
static int load_all(struct loader *loader, const struct input_file *files, size_t count)
{
	int status = STATUS_OK;

	for (size_t i = 0; i < count; i++) {
		const int result =
			files[i].is_repeated ? STATUS_OK : load_file(loader, files[i].path);

		if (result == STATUS_NO_MAP)
			return result;
		status = status ? status : result;
	}
	ARRAY_FOR_EACH(path, loader->mesh->empty_files)
		if (!loader->saw_result)
			status = fail(STATUS_BAD_INPUT, "%s: the file is empty", *path);
	return status;
}

int load_files(struct cluster *cluster, struct mesh *mesh, const char *const *paths, size_t count)
{
	struct loader loader = { cluster, mesh, .reader = json_reader_new() };
	struct input_file *files = calloc(count + 1, sizeof(*files));
	int status;

	if (files && loader.reader) {
		find_repeats(files, paths, count);
		status = load_all(&loader, files, count);
	} else {
		status = fail_out_of_memory();
	}
	if (loader.reader)
		json_tokener_free(loader.reader);
	buffer_free(&loader.file.text);
	free(files);
	return status;
}
