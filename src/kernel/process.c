/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the pid, name and network namespace of other processes from /proc. */
#include "kernel/process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/sysfs.h"
#include "util/text.h"

#define PATH_SIZE 64

/* If /proc was mounted for another pid namespace, our pids name different processes there. */
static bool proc_is_ours(void)
{
	char link[16] = "";
	int64_t pid = 0;

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       text_to_number(link, 1, INT32_MAX, &pid) && pid == getpid();
}

/*
 * The files in /proc/PID/net have different inodes in each network namespace. Any user may stat
 * them, which is not true of /proc/PID/ns/net.
 */
static enum process_netns netns_of(int32_t thread)
{
	char path[PATH_SIZE];
	struct stat ours;
	struct stat theirs;

	snprintf(path, sizeof(path), "/proc/%d/net/dev", thread);
	if (stat("/proc/thread-self/net/dev", &ours) || stat(path, &theirs))
		return PROCESS_NETNS_UNKNOWN;
	return ours.st_ino == theirs.st_ino ? PROCESS_NETNS_OURS : PROCESS_NETNS_OTHER;
}

struct process process_of_thread(int32_t thread)
{
	static const char key[] = "\nTgid:";
	struct process process = { .pid = thread };
	char status[512];

	if (!proc_is_ours() || sysfs_read(status, sizeof(status), "/proc/%d/status", thread))
		return process;

	const char *line = strstr(status, key);

	if (line)
		process.pid = (int32_t)strtol(line + strlen(key), NULL, 10);
	process.netns = netns_of(thread);
	sysfs_read(process.name, sizeof(process.name), "/proc/%d/comm", process.pid);
	return process;
}

static bool has_open(int32_t pid, const char *wanted)
{
	char text[PATH_SIZE];
	bool found = false;

	snprintf(text, sizeof(text), "/proc/%d/fd", pid);

	DIR *directory = opendir(text);

	if (!directory)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(directory));) {
		const ssize_t length =
			readlinkat(dirfd(directory), entry->d_name, text, sizeof(text));

		found = length == (ssize_t)strlen(wanted) &&
			memcmp(text, wanted, (size_t)length) == 0;
	}
	closedir(directory);
	return found;
}

struct process process_of_socket(uint64_t inode)
{
	DIR *directory = proc_is_ours() ? opendir("/proc") : NULL;
	struct process process = { 0 };
	char wanted[PATH_SIZE];
	int64_t pid = 0;

	if (!directory)
		return process;
	snprintf(wanted, sizeof(wanted), "socket:[%ju]", (uintmax_t)inode);
	for (const struct dirent *entry; !process.pid && (entry = readdir(directory));)
		if (text_to_number(entry->d_name, 1, INT32_MAX, &pid) &&
		    has_open((int32_t)pid, wanted))
			process = process_of_thread((int32_t)pid);
	closedir(directory);
	return process;
}
