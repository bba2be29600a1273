/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses rdma-mapd.conf, and tells which devices, ports and netdevs it excludes. */
#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/inifile.h"
#include "util/pattern.h"
#include "util/text.h"

/* Appends each word of @value, without its quotes and ended by NUL. */
static int add_words(struct buffer *words, const char *value, struct error *error)
{
	for (size_t length; (length = pattern_next(&value)); value += length) {
		const size_t quoted =
			length > 2 && strchr("\"'", *value) && value[length - 1] == *value;
		const char *word = value + quoted;
		const size_t size = length - 2 * quoted;

		/*
		 * Such a pattern would match nothing, and so leave the port in use without warning.
		 */
		if (strcspn(word, "\"';=") < size || strstr(value, "\xe2\x80"))
			return error_set(
				error, -EINVAL,
				"%.*s contains a quote, a non-ASCII dash, \";\" or \"=\". "
				"Separate names with spaces or commas. If a name has such a "
				"character, write ? in its place",
				(int)length, value);
		buffer_add(words, word, size);
		buffer_add(words, "", 1);
	}
	return words->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

static int add_target(struct rails_declaration *rails, const char *target, struct error *error)
{
	const size_t used = strlen(rails->use);
	const size_t room = sizeof(rails->use) - used;

	if (strpbrk(target, "*?") || strchr(target + 1, '['))
		return error_set(error, -EINVAL,
				 "%s is a pattern, but the key \"use\" does not take patterns. "
				 "Give a subnet, or name each device or netdev",
				 target);
	if ((size_t)snprintf(rails->use + used, room, "%s%s", used ? "," : "", target) >= room)
		return error_set(
			error, -EINVAL,
			"the targets of the key \"use\" are longer than %zu bytes in total",
			sizeof(rails->use) - 1);
	return 0;
}

static int take_rails_setting(struct rails_declaration *rails, const char *key, const char *value,
			      struct error *error)
{
	struct buffer targets = { 0 };
	int64_t count = 0;

	if (strcmp(key, "expect") == 0) {
		if (!text_to_number(value, 1, INT32_MAX, &count))
			return error_set(error, -EINVAL,
					 "expect is \"%s\"; it must be the number of rails", value);
		rails->expect = (int32_t)count;
		return 0;
	}
	if (strcmp(key, "use") != 0)
		return error_set(error, -EINVAL,
				 "unknown key \"%s\"; the keys of [rails] are use and expect", key);

	int err = add_words(&targets, value, error);

	if (!err && !targets.length)
		err = error_set(error, -EINVAL,
				"the key \"use\" needs a target, such as 10.8.0.0/16");
	CONFIG_FOR_EACH_WORD(target, &targets)
		err = err ? err : add_target(rails, target, error);
	buffer_free(&targets);
	return err;
}

static int set_gid_type(struct config *config, const char *value, struct error *error)
{
	config->prefer_roce_v1 = strcasecmp(value, "roce-v1") == 0;
	if (!config->prefer_roce_v1 && strcasecmp(value, "roce-v2") != 0)
		return error_set(error, -EINVAL,
				 "prefer-gid-type is \"%s\"; it must be roce-v2 or roce-v1", value);
	return 0;
}

static int take_setting(void *context, const char *section, const char *key, const char *value,
			struct error *error)
{
	struct config *config = context;

	if (strcmp(section, "rails") == 0)
		return take_rails_setting(&config->rails, key, value, error);
	if (*section && strcmp(section, "map") != 0)
		return error_set(error, -EINVAL,
				 "%s is in [%s]; the sections are [map] and [rails]", key, section);
	if (strcmp(key, "exclude-devices") == 0)
		return add_words(&config->excluded_devices, value, error);
	if (strcmp(key, "exclude-netdevs") == 0)
		return add_words(&config->excluded_netdevs, value, error);
	if (strcmp(key, "prefer-gid-type") == 0)
		return set_gid_type(config, value, error);
	return error_set(error, -EINVAL,
			 "unknown key \"%s\"; the keys of [map] are exclude-devices, "
			 "exclude-netdevs and prefer-gid-type, and those of [rails] are use and "
			 "expect",
			 key);
}

int config_parse(struct config *config, const char *name, struct buffer *text, struct error *error)
{
	const int err = inifile_parse(name, text, take_setting, config, error);

	if (err)
		config_free(config);
	return err;
}

int config_load(struct config *config, const char *path, bool for_replay, struct error *error)
{
	const char *named = path ? path : secure_getenv("RDMAMAP_CONFIG");
	const bool optional = !path && (!named || !*named);

	if (optional && for_replay)
		return 0;

	const int err =
		inifile_read(optional ? CONFIG_DEFAULT_PATH : named, take_setting, config, error);

	if (err)
		config_free(config);
	return err == -ENOENT && optional ? 0 : err;
}

void config_free(struct config *config)
{
	buffer_free(&config->excluded_devices);
	buffer_free(&config->excluded_netdevs);
	*config = (struct config){ 0 };
}

static bool any_matches(const struct buffer *patterns, const char *name)
{
	CONFIG_FOR_EACH_WORD(pattern, patterns)
		if (pattern_matches(pattern, name))
			return true;
	return false;
}

bool config_excludes_device(const struct config *config, const char *name)
{
	return any_matches(&config->excluded_devices, name);
}

bool config_excludes_port(const struct config *config, const char *device, int32_t port)
{
	CONFIG_FOR_EACH_WORD(pattern, &config->excluded_devices)
		if (pattern_matches_port(pattern, device, port))
			return true;
	return false;
}

bool config_excludes_netdev(const struct config *config, const char *name)
{
	return any_matches(&config->excluded_netdevs, name);
}
