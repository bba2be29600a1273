/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl share: runs an unmodified rdma_cm server as a worker of rdma-listend. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "ctl/common/command.h"
#include "ctl/common/status.h"
#include "listen/selector.h"
#include "util/fd.h"
#include "util/linkage.h"
#include "util/text.h"

#define MOST_INTERPRETERS 4 /* as in the kernel */

#define LIBRARY "librdmamap-preload.so"

/* Whether the program would load a preloaded library. */

/* The linker defines this symbol as the ELF header of rdma-mapctl itself. */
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

/*
 * Returns why the file cannot load a preloaded library, or NULL. @start gets the file's first
 * bytes.
 */
static const char *obstacle_in(const char *path, union file_start *start)
{
	const int file = open(path, O_RDONLY | O_CLOEXEC);
	const bool is_elf = read(file, start, sizeof(*start) - 1) > 0 &&
			    memcmp(start->elf.e_ident, ELFMAG, SELFMAG) == 0;
	/*
	 * The dynamic loader has no interpreter, just like a static program, but it does preload.
	 */
	const char *obstacle =
		is_elf && !strstr(path, "/ld-linux") ? obstacle_in_elf(file, &start->elf) : NULL;

	fd_close(file);
	return obstacle;
}

/*
 * True if the loader would preload our library into the program that execvp() runs for @name, or
 * into a script's interpreter. Otherwise it prints why not. A program that cannot be found or read
 * is assumed to be fine.
 */
static bool program_can_preload(const char *name)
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

/* The environment that the program gets. */

static int check_options(const struct invocation *invocation)
{
	const int selectors = !!option_value(invocation, "--device") +
			      !!option_value(invocation, "--netdev") +
			      !!option_value(invocation, "--subnet");

	if (!invocation->rest || !*invocation->rest)
		return fail(EXEC_OWN_FAILURE,
			    "share needs a command after \"--\". Usage: rdma-mapctl share %s",
			    invocation->command->arguments);
	if (selectors > 1)
		return fail(EXEC_OWN_FAILURE, "give only one of --device, --netdev and --subnet");
	/* The options are marked as repeating, so that a second value is refused here and not
	 * noted. */
	ARRAY_FOR_EACH(given, invocation->options)
		if (strcmp(given->value, option_value(invocation, given->name)) != 0)
			return fail(EXEC_OWN_FAILURE, "%s is given twice, with different values",
				    given->name);
	return STATUS_OK;
}

static int export_variable(const char *name, const char *value)
{
	if (value ? setenv(name, value, 1) : unsetenv(name))
		return fail(EXEC_OWN_FAILURE, "out of memory");
	return STATUS_OK;
}

static int export_settings(const struct invocation *invocation, struct share_settings *settings)
{
	for (const struct share_key *key = share_keys; key->option; key++) {
		const char *value = option_value(invocation, key->option);
		struct error error;

		if (value && key->parse(settings, value, &error))
			return fail(EXEC_OWN_FAILURE, "%s: %s", key->option, error.text);
		if (export_variable(key->variable, value))
			return EXEC_OWN_FAILURE;
	}
	return STATUS_OK;
}

/*
 * The path is made absolute, since the command may change its directory before it runs the server.
 */
static int export_directory(const char *named)
{
	char *directory = NULL;
	const int err = named ? runtime_dir_pin(&directory, named) : 0;
	const int status = err ? fail(EXEC_OWN_FAILURE, "cannot use %s: %s", named, strerror(-err))
			       : export_variable("RDMAMAP_RUNTIME_DIR", directory);

	free(directory);
	return status;
}

/* The library is beside rdma-mapctl in a build directory, and in ../lib/rdmamap once installed. */
static int find_library(char path[PATH_MAX])
{
	static const char *const places[] = { ".", "../lib/rdmamap" };
	char program[PATH_MAX];

	if (!realpath("/proc/self/exe", program))
		return fail(EXEC_OWN_FAILURE, "cannot find " LIBRARY ": /proc/self/exe: %s",
			    strerror(errno));

	const char *directory = dirname(program);

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char place[PATH_MAX + 64];

		snprintf(place, sizeof(place), "%s/%s/" LIBRARY, directory, places[i]);
		if (realpath(place, path) && !access(path, R_OK))
			return STATUS_OK;
	}
	return fail(EXEC_OWN_FAILURE,
		    "cannot find " LIBRARY " in %s or in ../lib/rdmamap from there. Install "
		    "rdma-mapd whole",
		    directory);
}

/* Our library goes last in LD_PRELOAD, since a sanitizer's runtime insists on being first. */
static int export_library(void)
{
	const char *others = getenv("LD_PRELOAD");
	struct buffer list = { 0 };
	char path[PATH_MAX];

	if (find_library(path))
		return EXEC_OWN_FAILURE;
	if (strpbrk(path, " :"))
		return fail(EXEC_OWN_FAILURE,
			    "LD_PRELOAD cannot name a path with a space or a colon: %s", path);
	buffer_printf(&list, "%s%s%s", others ? others : "", others && *others ? ":" : "", path);

	const int status = list.failed ? fail(EXEC_OWN_FAILURE, "out of memory")
				       : export_variable("LD_PRELOAD", buffer_text(&list));

	buffer_free(&list);
	return status;
}

/*
 * A device or netdev that is absent may appear later, or exist only in rdma-listend's namespace.
 * More often its name is mistyped, so it gets a note. A name with a comma is meant as a list, and
 * is refused because the server would get no connection at all.
 */
static int check_absent(const char *kind, const char *name)
{
	if (strchr(name, ','))
		return fail(EXEC_OWN_FAILURE,
			    "a server takes one %s, not a list. Start one for each", kind);
	complain("note: there is no %s %s here now", kind, name);
	return STATUS_OK;
}

static int check_names(const struct wire_selector *selector)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s", selector->device);
	if (selector->device[0] && access(path, F_OK))
		return check_absent("RDMA device", selector->device);
	if (selector->netdev[0] && !if_nametoindex(selector->netdev))
		return check_absent("netdev", selector->netdev);
	return STATUS_OK;
}

static int run_share(struct invocation *invocation)
{
	struct share_settings settings = { 0 };

	if (linkage_is_static())
		return fail(EXEC_OWN_FAILURE,
			    "the static rdma-mapctl cannot share, which needs " LIBRARY
			    " and rdma-listend. Install rdma-mapd whole");
	if (check_options(invocation) || export_settings(invocation, &settings) ||
	    !program_can_preload(invocation->rest[0]) ||
	    export_directory(runtime_dir_named(invocation->source.directory)) || export_library() ||
	    check_names(&settings.selector))
		return EXEC_OWN_FAILURE;
	return command_become(invocation->rest[0], invocation->rest);
}

const struct command command_share = {
	.name = "share",
	.arguments = "-- COMMAND...",
	.summary = "Run an unmodified rdma_cm server as a worker of rdma-listend.",
	.options =
		(const struct command_option[]){
			OPTION("--port", "N", "share only this port, and wait for rdma-listend",
			       .repeats = true),
			OPTION("--device", "DEVICE[:PORT]", "take this RDMA device's connections",
			       .offer.fields = "device", .repeats = true),
			OPTION("--netdev", "NAME", "take this netdev's connections",
			       .offer.fields = "netdev", .repeats = true),
			OPTION("--subnet", "SUBNET", "take the connections to this subnet",
			       .repeats = true),
			{ 0 },
		},
	.run = run_share,
	.takes = TAKES_COMMAND,
	.refuses = "--direct,--replay",
	.because = "it needs a running rdma-listend",
	.usage_status = EXEC_OWN_FAILURE,
};
