/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds out whether a job would get libibverbs, and the provider for each device. The static
 * rdma-mapctl has its own copies, so being able to open a device shows nothing about the job.
 */
#include "scan/library.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/netlink.h"
#include "kernel/nldev.h"
#include "kernel/providers.h"
#include "util/linkage.h"
#include "util/loader.h"
#include "util/text.h"

#define LIBRARY "libibverbs.so.1"
#define MAX_TEXT_SIZE 65536

/* The symbols between libibverbs and its providers have this version, followed by a number. */
#define PRIVATE_VERSION "IBVERBS_PRIVATE_"

struct library_search {
	char *const *command; /* NULL if it is not known */
	const char *program;  /* NULL if it is not known */
	const char *provider; /* such as "mlx5", or NULL if it is not known */
	struct error why;
};

#define conclude(search, state, ...) error_set(&(search)->why, state, __VA_ARGS__)

/* True if the loader finds @file for @user, and it was built for the same release as @library. */
static bool has_provider(const char *library, const char *file, const char *user)
{
	char version[PATH_MAX];
	char path[PATH_MAX];

	return loader_find_library(path, file, user) &&
	       (!loader_find_text(version, library, PRIVATE_VERSION) ||
		loader_find_text((char[PATH_MAX]){ 0 }, path, version));
}

/* Tries the places from which @library loads the provider @name, which may be a path. */
static bool can_load(const struct library_search *search, const char *library, const char *name,
		     const char *suffix)
{
	char directory[PATH_MAX];
	char file[2 * PATH_MAX];

	snprintf(file, sizeof(file), "%s%s%s", *name == '/' ? "" : "lib", name, suffix);
	if (has_provider(library, file, library) || has_provider(library, file, search->program))
		return true;
	if (!loader_find_text(directory, library, "/" PROVIDER_PATTERN))
		return false;
	snprintf(file, sizeof(file), "%s/lib%s%s", dirname(directory), name, suffix);
	return has_provider(library, file, NULL);
}

static bool is_provider(const struct library_search *search, const char *name)
{
	const char *last = strrchr(name, '/');

	return strcmp(last && strncmp(last, "/lib", 4) == 0 ? last + 4 : name, search->provider) ==
	       0;
}

static bool loads_provider(const struct library_search *search, const char *library,
			   const char *configuration, const char *suffix)
{
	struct buffer names = { 0 };
	bool loads = false;

	providers_list_configured(&names, configuration);
	for (char *rest = names.data, *name; !loads && (name = strsep(&rest, ":;"));)
		loads = is_provider(search, name) && can_load(search, library, name, suffix);
	buffer_free(&names);
	return loads;
}

static enum host_library judge_provider(struct library_search *search, const char *library)
{
	const char *provider = search->provider;
	char configuration[PATH_MAX];
	char pattern[PATH_MAX];
	char linkable[64];

	if (!provider)
		return conclude(search, HOST_LIBRARY_UNSURE,
				"The provider for its driver is not known to rdma-mapctl.");
	if (!loader_find_text(pattern, library, PROVIDER_PATTERN) ||
	    !loader_find_text(configuration, library, PROVIDER_CONFIGURATION))
		return conclude(search, HOST_LIBRARY_UNSURE,
				"%.160s does not show where it looks for providers.", library);

	const char *suffix = strstr(pattern, PROVIDER_PATTERN) + strlen("lib%s");

	if (loads_provider(search, library, configuration, suffix))
		return HOST_LIBRARY_FOUND;
	/* A program can link some providers, such as that of mlx5, and then needs nothing more. */
	snprintf(linkable, sizeof(linkable), "lib%s.so.1", provider);

	const enum host_library state = has_provider(library, linkable, search->program)
						? HOST_LIBRARY_UNSURE
						: HOST_LIBRARY_MISSING;

	if (can_load(search, library, provider, suffix))
		return conclude(search, state,
				"No file in %.100s has the line \"driver %s\", so %.100s does not "
				"load that provider.",
				configuration, provider, library);
	return conclude(search, state, "%.160s finds no usable copy of its provider lib%s%.20s.",
			library, provider, suffix);
}

static enum host_library judge_library(struct library_search *search, const char *library)
{
	struct buffer missing = { 0 };
	enum host_library state;

	loader_list_missing(&missing, library, search->program);
	/* If even libc seems to be missing, this system's loader looks in other places. */
	if (missing.length)
		state = conclude(search,
				 strstr(buffer_text(&missing), "libc.so") ? HOST_LIBRARY_UNSURE
									  : HOST_LIBRARY_MISSING,
				 "%.120s needs %.120s, which the loader does not find.", library,
				 buffer_text(&missing));
	else
		state = judge_provider(search, library);
	buffer_free(&missing);
	return state;
}

/* Finds a usable libibverbs in ../lib from a directory of PATH, such as a conda environment's. */
static bool find_in_prefixes(char path[PATH_MAX], const struct library_search *search)
{
	for (const char *next = getenv("PATH"); next && *next; next += *next == ':') {
		const int length = (int)strcspn(next, ":");
		struct library_search other = *search;
		char guess[PATH_MAX];

		snprintf(guess, sizeof(guess), "%.*s/../lib/" LIBRARY, length, next);
		if (realpath(guess, path) && judge_library(&other, path) != HOST_LIBRARY_MISSING)
			return true;
		next += length;
	}
	return false;
}

/* Returns a word of @text with which a shell or a wrapper can bring other libraries, or NULL. */
static const char *find_switch(const char *text)
{
	static const char *const words[] = {
		"LD_LIBRARY_PATH", "source", "activate",   "module",	"ml",	       "spack",
		"conda",	   "mamba",  "micromamba", "apptainer", "singularity", "enroot",
		"docker",	   "podman", "chroot",	   "srun",	"ssh"
	};
	static const char separators[] = TEXT_WHITE_SPACE "=;&|()\"'";

	for (size_t length; *(text += strspn(text, separators)); text += length) {
		char word[PATH_MAX];

		length = strcspn(text, separators);
		snprintf(word, sizeof(word), "%.*s", (int)length, text);
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			if (strcmp(basename(word), words[i]) == 0)
				return words[i];
	}
	return NULL;
}

/* Searches the words of @command, and the shell scripts that they name. */
static const char *find_switch_in_command(char *const *command)
{
	const char *found = NULL;

	for (; !found && command && *command; command++) {
		struct buffer script = { 0 };
		char path[PATH_MAX];

		if (loader_find_file(path, *command))
			buffer_read_file(&script, path, MAX_TEXT_SIZE);

		const char *text = buffer_text(&script);
		const bool is_shells =
			fnmatch("*.sh", *command, 0) == 0 ||
			(strncmp(text, "#!", 2) == 0 && memmem(text, strcspn(text, "\n"), "sh", 2));

		found = find_switch(is_shells ? text : *command);
		buffer_free(&script);
	}
	return found;
}

/* Nothing is missing for certain if the job may get libibverbs in a way that we cannot follow. */
static enum host_library look_for_doubt(struct library_search *search)
{
	const char *word = find_switch_in_command(search->command);
	char path[PATH_MAX];

	if (search->program && providers_are_inside(search->program))
		return conclude(search, HOST_LIBRARY_UNSURE,
				"%.160s has its own copy of libibverbs.", search->program);
	if (find_in_prefixes(path, search))
		return conclude(search, HOST_LIBRARY_UNSURE,
				"Only %.160s would work, and it is not in LD_LIBRARY_PATH.", path);
	if (word)
		return conclude(
			search, HOST_LIBRARY_UNSURE,
			"There is no usable libibverbs here, but the command may get one through "
			"\"%s\".",
			word);
	return HOST_LIBRARY_MISSING;
}

static enum host_library judge(struct library_search *search)
{
	char path[PATH_MAX];
	const bool is_found =
		loader_find_library(path, LIBRARY, search->program) ||
		(search->program && loader_find_indirectly(path, LIBRARY, search->program));
	const enum host_library state =
		is_found ? judge_library(search, path)
			 : conclude(search, HOST_LIBRARY_MISSING,
				    "The loader finds no " LIBRARY
				    " in LD_LIBRARY_PATH or in the system's directories.");

	return state == HOST_LIBRARY_MISSING ? look_for_doubt(search) : state;
}

void scan_library(struct host *host, char *const *command)
{
	struct library_search search = { .command = command };
	enum host_library state = HOST_LIBRARY_UNCHECKED;
	struct nl_sock *socket = NULL;
	char program[PATH_MAX];

	if (!linkage_is_static())
		return;
	host->own_providers = true;
	search.program = command && loader_find_program(program, *command) ? program : NULL;
	ARRAY_FOR_EACH(device, host->devices) {
		if (device->management_only)
			continue;

		const char *provider =
			providers_name(nldev_verbs_node(&socket, device->index).driver);

		if (!state || provider != search.provider) {
			search.provider = provider;
			state = judge(&search);
		}
		device->library = state;
		TEXT_COPY(device->library_why, state == HOST_LIBRARY_FOUND ? "" : search.why.text);
	}
	netlink_close(&socket);
}
