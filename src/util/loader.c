/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads programs and libraries to tell what the dynamic loader would do with them. */
#include "util/loader.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "util/array.h"
#include "util/fd.h"
#include "util/linkage.h"
#include "util/text.h"

#define MOST_INTERPRETERS 4 /* as in the kernel */
#define CACHE "/etc/ld.so.cache"

#if defined(__aarch64__)
#define MULTIARCH "aarch64-linux-gnu"
#elif defined(__powerpc64__)
#define MULTIARCH "powerpc64le-linux-gnu"
#else
#define MULTIARCH "x86_64-linux-gnu"
#endif
#define SYSTEM_PATH "/lib/" MULTIARCH ":/usr/lib/" MULTIARCH ":/lib64:/usr/lib64:/lib:/usr/lib"

/* Files. */

/* The linker defines this symbol as the ELF header of this program itself. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

/* The contents of a file. It is empty if the file cannot be read. */
struct file {
	const char *data;
	size_t size;
};

static struct file file_open(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat status;
	const void *data = fd >= 0 && fstat(fd, &status) == 0 ? mmap(NULL, (size_t)status.st_size,
								     PROT_READ, MAP_PRIVATE, fd, 0)
							      : MAP_FAILED;

	fd_close(fd);
	return data == MAP_FAILED ? (struct file){ "", 0 }
				  : (struct file){ data, (size_t)status.st_size };
}

static void file_close(struct file file)
{
	if (file.size)
		munmap((void *)file.data, file.size);
}

static bool file_read(struct file file, uint64_t offset, void *to, size_t size)
{
	if (offset > file.size || size > file.size - offset)
		return false;
	memcpy(to, file.data + offset, size);
	return true;
}

/* Returns the C string at @offset, or "" if the file does not have a whole one there. */
static const char *file_text(struct file file, uint64_t offset)
{
	return offset < file.size && memchr(file.data + offset, 0, file.size - offset)
		       ? file.data + offset
		       : "";
}

/* Returns the next C string from *@offset on that contains @part, or NULL. Moves past it. */
static const char *file_next_text(struct file file, size_t *offset, const char *part)
{
	const char *start = memmem(file.data + *offset, file.size - *offset, part, strlen(part));

	if (!start)
		return NULL;
	*offset = (size_t)(start - file.data) + strlen(part);
	while (start > file.data && !iscntrl((unsigned char)start[-1]))
		start--;
	return file_text(file, (size_t)(start - file.data));
}

bool loader_find_text(char text[PATH_MAX], const char *path, const char *part)
{
	const struct file file = file_open(path);
	const char *found = file_next_text(file, &(size_t){ 0 }, part);
	const bool is_found = found && text_copy(text, PATH_MAX, found);

	file_close(file);
	return is_found;
}

/* ELF. */

static bool is_elf(struct file file)
{
	return file.size >= sizeof(own_header) && memcmp(file.data, ELFMAG, SELFMAG) == 0;
}

static bool is_native(struct file file)
{
	const ElfW(Ehdr) *header = (const void *)file.data;

	return is_elf(file) && header->e_ident[EI_CLASS] == own_header.e_ident[EI_CLASS] &&
	       header->e_machine == own_header.e_machine;
}

/* Finds the next segment of @type, from number *@index on. */
static bool next_segment(struct file file, uint32_t type, uint32_t *index, ElfW(Phdr) * segment)
{
	const ElfW(Ehdr) *header = (const void *)file.data;

	while (is_native(file) && *index < header->e_phnum &&
	       file_read(file, header->e_phoff + (*index)++ * sizeof(*segment), segment,
			 sizeof(*segment)))
		if (segment->p_type == type)
			return true;
	return false;
}

/* Finds the value of the next entry with @tag in the dynamic section, from number *@index on. */
static bool next_entry(struct file file, int64_t tag, uint32_t *index, uint64_t *value)
{
	ElfW(Phdr) dynamic;
	ElfW(Dyn) entry;

	if (!next_segment(file, PT_DYNAMIC, &(uint32_t){ 0 }, &dynamic))
		return false;
	while (file_read(file, dynamic.p_offset + (*index)++ * sizeof(entry), &entry,
			 sizeof(entry)) &&
	       entry.d_tag != DT_NULL) {
		*value = entry.d_un.d_val;
		if (entry.d_tag == tag)
			return true;
	}
	return false;
}

/* Works like next_entry(), for an entry whose value is a text. Returns NULL if there is none. */
static const char *next_name(struct file file, int64_t tag, uint32_t *index)
{
	ElfW(Phdr) segment;
	uint64_t table;
	uint64_t name;

	if (!next_entry(file, DT_STRTAB, &(uint32_t){ 0 }, &table) ||
	    !next_entry(file, tag, index, &name))
		return NULL;
	for (uint32_t i = 0; next_segment(file, PT_LOAD, &i, &segment);)
		if (table - segment.p_vaddr < segment.p_filesz)
			return file_text(file, table - segment.p_vaddr + segment.p_offset + name);
	return NULL;
}

/* Programs. */

static bool is_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode);
}

static bool is_runnable(const char *path)
{
	return is_file(path) && !access(path, X_OK);
}

static bool is_library(const char *path)
{
	const struct file file = file_open(path);
	const bool is_usable = is_native(file);

	file_close(file);
	return is_usable;
}

/* Returns the length of the $ORIGIN or ${ORIGIN} at the start of @directory, or 0. */
static int origin_length(const char *directory)
{
	static const char *const forms[] = { "$ORIGIN", "${ORIGIN}" };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (strncmp(directory, forms[i], strlen(forms[i])) == 0)
			return (int)strlen(forms[i]);
	return 0;
}

/* Searches a list of directories, in which an empty item is the current directory. */
static bool search(char path[PATH_MAX], const char *name, const char *list, const char *origin,
		   bool (*accepts)(const char *path))
{
	for (const char *next = list; next; next = *next ? next + 1 : NULL) {
		const int skipped = origin ? origin_length(next) : 0;
		const int length = (int)strcspn(next, ":");

		if (snprintf(path, PATH_MAX, "%s%.*s%s%s", skipped ? origin : "", length - skipped,
			     next + skipped, length ? "/" : "", name) < PATH_MAX &&
		    accepts(path))
			return true;
		next += length;
	}
	return false;
}

/* If @path is a script, replaces it with its interpreter and returns true. */
static bool take_interpreter(char path[PATH_MAX])
{
	const struct file file = file_open(path);
	char start[256] = "";

	memcpy(start, file.data, MIN(file.size, sizeof(start) - 1));
	file_close(file);
	return sscanf(start, "#!%255s", path) == 1;
}

static bool search_path(char path[PATH_MAX], const char *name)
{
	const char *directories = getenv("PATH");

	if (strchr(name, '/'))
		return text_copy(path, PATH_MAX, name) && is_runnable(path);
	return search(path, name, directories ? directories : "/bin:/usr/bin", NULL, is_runnable);
}

bool loader_find_file(char path[PATH_MAX], const char *name)
{
	return (is_file(name) && text_copy(path, PATH_MAX, name)) || search_path(path, name);
}

bool loader_find_program(char path[PATH_MAX], const char *name)
{
	bool is_found = search_path(path, name);

	for (int32_t depth = 0; is_found && take_interpreter(path); depth++)
		is_found = depth < MOST_INTERPRETERS && is_runnable(path);
	return is_found;
}

/* Preloading. */

/* Returns why the program at @path does not load a preloaded library, or NULL. */
static const char *find_obstacle(const char *path)
{
	const struct file file = file_open(path);
	const bool is_foreign = is_elf(file) && !is_native(file);
	/* The dynamic loader has no interpreter either, but it does preload. */
	const bool is_static = is_native(file) && !strstr(path, "/ld-linux") &&
			       !next_segment(file, PT_INTERP, &(uint32_t){ 0 }, &(ElfW(Phdr)){ 0 });
	struct stat status;

	file_close(file);
	if (is_foreign)
		return "is built for another architecture";
	if (is_static)
		return "is statically linked";
	if (stat(path, &status))
		return NULL;
	if (status.st_mode & S_ISUID)
		return "is set-user-id";
	if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP))
		return "is set-group-id";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

/* A library is beside this program in a build directory, and in ../lib/rdmamap once installed. */
static int find_own_library(char path[PATH_MAX], const char *library, struct error *error)
{
	char program[PATH_MAX];
	char place[PATH_MAX];

	if (linkage_is_static())
		return error_set(error, -ENOENT, "the static rdma-mapctl does not have %s",
				 library);
	if (!realpath("/proc/self/exe", program))
		return error_wrap(error, negative_errno(), "cannot find %s: /proc/self/exe",
				  library);

	const char *directory = dirname(program);

	if (!search(place, library, "$ORIGIN:$ORIGIN/../lib/rdmamap", directory, is_library) ||
	    !realpath(place, path))
		return error_set(error, -ENOENT,
				 "cannot find %s in %.200s or in ../lib/rdmamap from there",
				 library, directory);
	if (strpbrk(path, " :"))
		return error_set(error, -EINVAL,
				 "LD_PRELOAD cannot name a path with a space or a colon: %.300s",
				 path);
	return 0;
}

/* Our library goes last, since a sanitizer's runtime insists on being first. */
int loader_preload(struct buffer *list, const char *library, const char *program,
		   struct error *error)
{
	const char *others = getenv("LD_PRELOAD");
	char path[PATH_MAX];
	const int err = find_own_library(path, library, error);

	if (err)
		return err;

	const char *obstacle = program ? find_obstacle(program) : NULL;

	if (obstacle)
		return error_set(error, -ENOEXEC, "%.300s %s, so it would not load %s", program,
				 obstacle, library);
	buffer_add_text(list, others ? others : "");
	if (!strstr(buffer_text(list), path))
		buffer_add_text(buffer_next_item(list, ":"), path);
	return list->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

/* Libraries. */

/* Searches the run path that @user has under @tag, which is DT_RPATH or DT_RUNPATH. */
static bool search_run_path(char path[PATH_MAX], const char *name, const char *user, int64_t tag)
{
	char origin[PATH_MAX];

	if (!user || !realpath(user, origin))
		return false;

	const struct file file = file_open(user);
	const char *list = next_name(file, tag, &(uint32_t){ 0 });
	const bool is_found = search(path, name, list, dirname(origin), is_library);

	file_close(file);
	return is_found;
}

/* Every format of the cache holds the libraries' paths as C strings. */
static bool search_cache(char path[PATH_MAX], const char *name)
{
	const struct file cache = file_open(CACHE);
	bool is_found = false;
	size_t offset = 0;

	for (const char *text; !is_found && (text = file_next_text(cache, &offset, name));) {
		const char *last = strrchr(text, '/');

		is_found = last && strcmp(last + 1, name) == 0 &&
			   text_copy(path, PATH_MAX, strchr(text, '/')) && is_library(path);
	}
	file_close(cache);
	return is_found;
}

bool loader_find_library(char path[PATH_MAX], const char *name, const char *user)
{
	const char *variable = getenv("LD_LIBRARY_PATH");

	if (strchr(name, '/'))
		return text_copy(path, PATH_MAX, name) && is_library(path);
	return search_run_path(path, name, user, DT_RPATH) ||
	       search(path, name, variable && *variable ? variable : NULL, NULL, is_library) ||
	       search_run_path(path, name, user, DT_RUNPATH) || search_cache(path, name) ||
	       search(path, name, SYSTEM_PATH, NULL, is_library);
}

bool loader_find_indirectly(char path[PATH_MAX], const char *name, const char *program)
{
	const struct file file = file_open(program);
	char needed[PATH_MAX];
	bool is_found = false;
	uint32_t index = 0;

	for (const char *next; !is_found && (next = next_name(file, DT_NEEDED, &index));)
		is_found = loader_find_library(needed, next, program) &&
			   loader_find_library(path, name, needed);
	file_close(file);
	return is_found;
}

void loader_list_missing(struct buffer *names, const char *library, const char *program)
{
	const struct file file = file_open(library);
	char path[PATH_MAX];
	uint32_t index = 0;

	for (const char *name; (name = next_name(file, DT_NEEDED, &index));)
		if (!loader_find_library(path, name, library) &&
		    !loader_find_library(path, name, program))
			buffer_add_text(buffer_next_item(names, ", "), name);
	file_close(file);
}
