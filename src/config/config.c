/* SPDX-License-Identifier: BSD-2-Clause */
#include "config/config.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "util/inifile.h"

static int add_patterns(struct buffer *patterns, const char *value, struct error *error)
{
	static const char separators[] = " ,";

	while (*(value += strspn(value, separators))) {
		const size_t length = strcspn(value, separators);
		const size_t quoted =
			length > 2 && strchr("\"'", *value) && value[length - 1] == *value;
		const char *pattern = value + quoted;
		const size_t size = length - 2 * quoted;

		/* A pattern that silently matches nothing would leave a port in use. */
		if (strcspn(pattern, "\"';=") < size || strstr(value, "\xe2\x80"))
			return error_set(
				error, -EINVAL,
				"%.*s holds a quote, a dash that is not ASCII, ; or =. "
				"Separate names with spaces or commas, and write ? for such a "
				"character",
				(int)length, value);
		buffer_add(patterns, pattern, size);
		buffer_add(patterns, "", 1);
		value += length;
	}
	return patterns->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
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

	if (*section && strcmp(section, "map") != 0)
		return error_set(error, -EINVAL, "%s is in [%s]; the only section is [map]", key,
				 section);
	if (strcmp(key, "exclude-devices") == 0)
		return add_patterns(&config->excluded_devices, value, error);
	if (strcmp(key, "exclude-netdevs") == 0)
		return add_patterns(&config->excluded_netdevs, value, error);
	if (strcmp(key, "prefer-gid-type") == 0)
		return set_gid_type(config, value, error);
	return error_set(error, -EINVAL,
			 "unknown key \"%s\"; the keys are exclude-devices, exclude-netdevs and "
			 "prefer-gid-type",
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
	config->prefer_roce_v1 = false;
}

static bool any_matches(const struct buffer *patterns, const char *name)
{
	for (size_t at = 0; at < patterns->length; at += strlen(patterns->data + at) + 1)
		if (fnmatch(patterns->data + at, name, 0) == 0)
			return true;
	return false;
}

bool config_excludes_device(const struct config *config, const char *name)
{
	return any_matches(&config->excluded_devices, name);
}

bool config_excludes_netdev(const struct config *config, const char *name)
{
	return any_matches(&config->excluded_netdevs, name);
}
