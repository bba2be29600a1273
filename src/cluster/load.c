/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads recordings and ping results from files into a cluster. A file may hold several JSON
 * documents, one after another. This is the only file of the engine that does I/O.
 */
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cluster/cluster.h"
#include "cluster/common.h"
#include "host/recording.h"
#include "util/json_reader.h"
#include "util/text.h"

/* One file may hold the results of a whole cluster. */
#define MAX_FILE_SIZE (512 << 20)

struct input_file {
	const char *path;
	size_t position; /* among the paths that were given */
	dev_t device;
	ino_t inode;
	bool is_repeated;
	bool is_empty;
};

typedef ARRAY(struct input_file) input_list;

struct loader {
	struct cluster *cluster;
	struct json_tokener *reader;
	struct cluster_files *notes;
	bool saw_result;
	/* The file that is being read, and how far it has been parsed. */
	struct buffer text;
	size_t offset;
	size_t line;
	/* The document that is being read, and what is wrong with it. */
	struct cluster_bad_file current;
};

/* Adds the likely cause and the fix to the parser's error. */
static int explain_bad_json(struct loader *loader)
{
	struct error *error = &loader->current.error;

	if (!json_file_add_hint(error) &&
	    json_tokener_get_error(loader->reader) == json_tokener_continue)
		error_format(error, "%s. The file was cut short, so collect it again", error->text);
	return -EINVAL;
}

static int add_recording(struct loader *loader, struct json_object *root, size_t size)
{
	struct error *error = &loader->current.error;
	struct host host = { 0 };

	if (size > RECORDING_MAX_SIZE)
		return error_set(error, -EINVAL, RECORDING_TOO_LARGE);
	if (recording_read(&host, root, error))
		return -EINVAL;

	const int err =
		cluster_add_host(loader->cluster, &loader->current.source, &host, NULL, error);

	host_free(&host);
	return err;
}

static int add_document(struct loader *loader, struct json_object *root, size_t size)
{
	struct error *error = &loader->current.error;

	if (json_object_object_get_ex(root, "ping", NULL)) {
		loader->saw_result = true;
		if (cluster_add_result(loader->cluster, &loader->current.source, root, error))
			return -EINVAL;
		return 0;
	}
	if (json_object_object_get_ex(root, "format", NULL))
		return add_recording(loader, root, size);
	return error_set(error, -EINVAL,
			 "neither a recording nor a result of ping. Make one with rdma-mapctl "
			 "record or rdma-mapctl ping --json");
}

/* Skips the white space before the next document, and counts the lines since @start. */
static void advance(struct loader *loader, size_t start)
{
	const char *text = buffer_text(&loader->text);

	loader->offset += strspn(text + loader->offset, TEXT_WHITE_SPACE);
	loader->line += json_count_lines(text + start, loader->offset - start);
}

static int load_document(struct loader *loader, bool is_first)
{
	const char *text = buffer_text(&loader->text);
	const size_t start = loader->offset;
	const size_t line = loader->line;

	loader->current.source.line = 0;

	struct json_object *root = json_read_next(loader->reader, text, loader->text.length,
						  &loader->offset, &loader->current.error);

	if (!root)
		return explain_bad_json(loader);

	const size_t size = loader->offset - start;

	advance(loader, start);
	if (!is_first || loader->offset < loader->text.length)
		loader->current.source.line = line;

	const int err = add_document(loader, root, size);

	json_object_put(root);
	return err;
}

/* Where several hosts write to one file, other text may be all that one of them has written. */
static int refuse_banner(struct loader *loader)
{
	loader->current.source.line = 0;
	return error_set(
		&loader->current.error, -EINVAL,
		"there is other text before the first of several documents. It may be the error "
		"of a host that is missing, so read it, and then remove it");
}

/* Stops at the first bad document, which loader->current then describes. */
static int load_file(struct loader *loader, struct input_file *input)
{
	struct error *error = &loader->current.error;
	bool had_banner;
	int err = json_file_read(&loader->text, input->path, MAX_FILE_SIZE, &had_banner);

	loader->current.source = (struct cluster_source){ .path = input->path };
	if (err == -EFBIG)
		return error_set(error, -EINVAL,
				 "larger than %d MiB, the limit for one file. Let each host write "
				 "its own file",
				 MAX_FILE_SIZE >> 20);
	if (err)
		return error_set(error, -EINVAL, "cannot read the file: %s", strerror(-err));
	if (had_banner && !loader->notes->banners++)
		loader->notes->first_banner = input->path;
	loader->offset = 0;
	loader->line = 1;
	advance(loader, 0);
	input->is_empty = loader->offset == loader->text.length;
	for (bool first = true; !err && loader->offset < loader->text.length; first = false) {
		err = load_document(loader, first);
		if (!err && had_banner && !first)
			err = refuse_banner(loader);
	}
	return err;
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

static int add_file(input_list *files, const char *path)
{
	struct stat about;

	if (stat(path, &about))
		about = (struct stat){ 0 };
	return ARRAY_APPEND(*files, { path, files->count, about.st_dev, .inode = about.st_ino });
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int add_entry(input_list *files, struct cluster_files *notes, const char *directory,
		     const char *name)
{
	const char *slash = directory[strlen(directory) - 1] == '/' ? "" : "/";
	char *path;

	if (asprintf(&path, "%s%s%s", directory, slash, name) < 0)
		return -ENOMEM;
	if (ARRAY_APPEND(notes->listed, path)) {
		free(path);
		return -ENOMEM;
	}
	return add_file(files, path);
}

/* Adds the files of a directory that are not hidden. Any other path is left for load_file(). */
static int add_argument(input_list *files, struct cluster_files *notes, const char *path)
{
	struct dirent **entries;

	if (strcmp(path, "-") == 0)
		return add_file(files, path);

	const int count = scandir(path, &entries, is_visible, versionsort);
	int err = 0;

	if (count < 0)
		return errno == ENOMEM ? -ENOMEM : add_file(files, path);
	for (int i = 0; i < count; i++) {
		err = err ? err : add_entry(files, notes, path, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	if (count)
		return err;
	return ARRAY_APPEND(notes->bad,
			    { .source.path = path, .error.text = "the directory is empty" });
}

/* Marks each file that an earlier path has already named. */
static void find_repeats(struct input_file *files, size_t count)
{
	array_sort(files, count, sizeof(*files), compare_inodes);
	for (size_t i = 1; i < count; i++)
		files[i].is_repeated = files[i].inode && files[i].inode == files[i - 1].inode &&
				       files[i].device == files[i - 1].device;
	array_sort(files, count, sizeof(*files), compare_positions);
}

/*
 * Among ping results an empty file is a finding, because its host may be the one that is broken.
 * Without any result it is a bad file.
 */
static int add_empty_file(const struct loader *loader, const char *path)
{
	if (loader->saw_result)
		return cluster_add_empty_result(loader->cluster, path);
	return ARRAY_APPEND(loader->notes->bad,
			    { .source.path = path, .error.text = "the file is empty" });
}

static int load_all(struct loader *loader, struct input_file *files, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const int err = files[i].is_repeated ? 0 : load_file(loader, &files[i]);

		if (err && ARRAY_APPEND(loader->notes->bad, loader->current))
			return -ENOMEM;
		if (err && err != -EINVAL)
			return err;
	}
	for (size_t i = 0; i < count; i++)
		if (files[i].is_empty && add_empty_file(loader, files[i].path))
			return -ENOMEM;
	return loader->notes->bad.count ? -EINVAL : 0;
}

int cluster_load_files(struct cluster *cluster, const char *const *paths, size_t count,
		       struct cluster_files *notes)
{
	struct loader loader = { cluster, .reader = json_reader_new(), .notes = notes };
	int err = loader.reader ? 0 : -ENOMEM;
	input_list files = { 0 };

	for (size_t i = 0; !err && i < count; i++)
		err = add_argument(&files, notes, paths[i]);
	if (!err) {
		find_repeats(files.items, files.count);
		err = load_all(&loader, files.items, files.count);
	}
	if (loader.reader)
		json_tokener_free(loader.reader);
	buffer_free(&loader.text);
	free(files.items);
	return err;
}

void cluster_files_free(struct cluster_files *notes)
{
	ARRAY_FOR_EACH(path, notes->listed)
		free(*path);
	free(notes->listed.items);
	free(notes->bad.items);
	*notes = (struct cluster_files){ 0 };
}
