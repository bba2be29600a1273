/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads one-line files in sysfs and /proc/sys. */
#include "kernel/sysfs.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"

#define PATH_SIZE 512 /* not PATH_MAX: a library's caller may have a small stack */

__attribute__((format(printf, 3, 0))) static int read_line(char *to, size_t size,
							   const char *format, va_list arguments)
{
	char path[PATH_SIZE];

	memset(to, 0, size);
	if (vsnprintf(path, sizeof(path), format, arguments) >= PATH_SIZE)
		return -ENAMETOOLONG;

	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return negative_errno();

	const ssize_t length = read(fd, to, size - 1);
	const int err = length < 0 ? negative_errno() : 0;

	close(fd);
	if (length > 0 && to[length - 1] == '\n')
		to[length - 1] = '\0';
	return err;
}

int sysfs_read(char *to, size_t size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	const int err = read_line(to, size, format, arguments);

	va_end(arguments);
	return err;
}

int32_t sysfs_number(const char *format, ...)
{
	va_list arguments;
	char text[32];

	va_start(arguments, format);

	const long number =
		read_line(text, sizeof(text), format, arguments) ? -1 : strtol(text, NULL, 0);

	va_end(arguments);
	return number < 0 || number > INT32_MAX ? -1 : (int32_t)number;
}

/* Only rxe has the file "parent", which names its netdev. */
bool sysfs_is_soft_roce(const char *device)
{
	char netdev[32];

	return sysfs_read(netdev, sizeof(netdev), SYSFS_DEVICES "/%s/parent", device) == 0;
}

/* NVIDIA's own drivers have this file. */
int32_t sysfs_forced_class(const char *device, int32_t port)
{
	static const char forced[] = "Global tclass=";
	char text[64];

	if (sysfs_read(text, sizeof(text), SYSFS_DEVICES "/%s/tc/%d/traffic_class", device, port) ==
	    -ENOENT)
		return SYSFS_CANNOT_FORCE;
	if (strncmp(text, forced, strlen(forced)) != 0)
		return -1;
	return (int32_t)strtol(text + strlen(forced), NULL, 10) & UINT8_MAX;
}

/* This avoids strtod(), which would follow the locale of the program that uses the library. */
int32_t sysfs_thousandths(const char *text)
{
	char *end = NULL;
	const long whole = strtol(text, &end, 10);

	if (whole <= 0 || whole >= INT32_MAX / 1000)
		return -1;
	return (int32_t)whole * 1000 +
	       (end[0] == '.' && isdigit((unsigned char)end[1]) ? (end[1] - '0') * 100 : 0);
}
