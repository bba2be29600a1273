/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/share/program.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "ctl/common/status.h"
#include "util/fd.h"
#include "util/text.h"

#define MOST_INTERPRETERS 4 /* as in the kernel */

/* The linker's name for this program's own header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

union file_start {
	ElfW(Ehdr) elf;
	char text[256];
};

static bool is_runnable(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK);
}

static bool find_on_path(char path[PATH_MAX], const char *name)
{
	const char *directories = getenv("PATH");

	if (strchr(name, '/'))
		return text_copy(path, PATH_MAX, name) && is_runnable(path);
	for (const char *next = directories ? directories : "/bin:/usr/bin";; next++) {
		const int length = (int)strcspn(next, ":");

		if (snprintf(path, PATH_MAX, "%.*s%s%s", length, next, length ? "/" : "", name) <
			    PATH_MAX &&
		    is_runnable(path))
			return true;
		next += length;
		if (!*next)
			return false;
	}
}

static const char *privilege_of(const char *path)
{
	struct stat status;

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

static const char *obstacle_in_elf(int file, const ElfW(Ehdr) * header)
{
	if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
	    header->e_machine != own_header.e_machine)
		return "is built for another architecture";
	for (uint32_t i = 0; i < header->e_phnum; i++) {
		ElfW(Phdr) segment;
		const off_t offset = (off_t)(header->e_phoff + i * sizeof(segment));

		if (pread(file, &segment, sizeof(segment), offset) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return NULL;
	}
	return "is statically linked";
}

/* Reads as much of @start as there is. */
static const char *obstacle_in(const char *path, union file_start *start)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	const bool is_elf = read(file, start, sizeof(*start) - 1) > 0 &&
			    memcmp(start->elf.e_ident, ELFMAG, SELFMAG) == 0;
	/* The loader has no interpreter either. */
	const char *obstacle =
		is_elf && !strstr(path, "/ld-linux") ? obstacle_in_elf(file, &start->elf) : NULL;

	fd_close(file);
	return obstacle;
}

bool program_is_reachable(const char *name)
{
	char path[PATH_MAX];
	bool found = find_on_path(path, name);

	for (int depth = 0; found && depth <= MOST_INTERPRETERS; depth++) {
		union file_start start = { .text = "" };
		const char *obstacle = obstacle_in(path, &start);

		if (sscanf(start.text, "#!%255s", path) == 1) {
			found = is_runnable(path);
			continue;
		}
		obstacle = obstacle ? obstacle : privilege_of(path);
		if (obstacle)
			complain("cannot share the ports of %s: %s %s, so it would not load "
				 "librdmamap-preload.so",
				 name, strcmp(name, path) != 0 ? path : "it", obstacle);
		return !obstacle;
	}
	return true;
}
