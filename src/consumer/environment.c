/* SPDX-License-Identifier: BSD-2-Clause */
#include "consumer/environment.h"

#include <sys/param.h>

#include "util/inifile.h"

static char *copy(struct environment *environment, const char *text)
{
	char *copied = text ? strdup(text) : NULL;

	environment->failed |= text && !copied;
	return copied;
}

void environment_add(struct environment *environment, const char *name, const char *value,
		     const char *file, const char *flaw)
{
	char *own_name = copy(environment, name);
	struct variable *added = own_name ? ARRAY_ADD(environment->others) : NULL;

	if (!added) {
		environment->failed = true;
		free(own_name);
		return;
	}
	*added = (struct variable){ own_name, copy(environment, value), copy(environment, file),
				    flaw };
}

bool environment_read_file(const struct environment *environment, const char *path,
			   struct buffer *text)
{
	struct error error;
	const int err = inifile_read_text(text, path, &error);

	if (err == -EFBIG)
		*environment->refusal = error;
	return !err;
}

void environment_free(struct environment *environment)
{
	ARRAY_FOR_EACH(variable, environment->others) {
		free(variable->name);
		free(variable->value);
		free(variable->file);
	}
	free(environment->others.items);
	*environment = (struct environment){ 0 };
}

static bool can_be_set(const struct environment *environment, const char *name)
{
	return name && (!environment->ignored || strcmp(name, environment->ignored) != 0);
}

static const char *find_inherited(const struct environment *environment, const char *name)
{
	const size_t length = strlen(name);

	for (char *const *entry = environment->inherited; *entry; entry++)
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return *entry + length + 1;
	return NULL;
}

const struct variable *environment_other(const struct environment *environment, const char *name)
{
	if (!can_be_set(environment, name) || find_inherited(environment, name))
		return NULL;
	ARRAY_FOR_EACH(variable, environment->others)
		if (variable->value && strcmp(variable->name, name) == 0)
			return variable;
	return NULL;
}

const char *environment_get(const struct environment *environment, const char *name)
{
	const struct variable *other = environment_other(environment, name);

	if (other)
		return other->value;
	return can_be_set(environment, name) ? find_inherited(environment, name) : NULL;
}

const char *environment_text(const struct environment *environment, const char *name)
{
	const char *value = environment_get(environment, name);

	return value && *value ? value : NULL;
}

int32_t environment_number(const struct environment *environment, const char *name)
{
	const char *value = environment_text(environment, name);
	char *end = NULL;
	const long number = value ? strtol(value, &end, 0) : -1;

	return end == value || number < 0 ? -1 : (int32_t)MIN(number, INT32_MAX);
}

const char *environment_origin(const struct environment *environment, const char *name)
{
	const struct variable *other = environment_other(environment, name);

	if (!other)
		return "the environment";
	return other->file ? other->file : "the command";
}
