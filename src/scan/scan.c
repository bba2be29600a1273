/* SPDX-License-Identifier: BSD-2-Clause */
#include "scan/scan.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "kernel/netlink.h"
#include "scan/parts.h"
#include "util/clock.h"
#include "util/text.h"

#define TIMEOUT (5 * SECOND)

void scanner_close(struct scanner *scanner)
{
	scanner_release_devices(scanner);
	netlink_close(&scanner->route);
	netlink_close(&scanner->rdma);
	if (scanner->holds_devices)
		close(scanner->events);
	*scanner = (struct scanner){ 0 };
}

static void scan_identity(struct host *host)
{
	struct utsname system;

	if (uname(&system) < 0)
		return;
	TEXT_COPY(host->hostname, system.nodename);
	TEXT_COPY(host->kernel, system.release);
}

int scan_update(struct scanner *scanner, struct host *host, uint32_t *sources, struct error *error)
{
	static const struct {
		uint32_t source;
		int (*scan)(struct scanner *scanner, struct host *host);
		const char *name;
	} parts[] = {
		{ SCAN_LINKS, scan_links, "netdevs" },
		{ SCAN_ADDRESSES, scan_addresses, "addresses" },
		{ SCAN_DEVICES, scan_devices, "RDMA devices" },
	};

	scan_identity(host);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (!(*sources & parts[i].source))
			continue;

		const int err = parts[i].scan(scanner, host);

		if (err == -EAGAIN)
			return error_set(error, err, "the %s keep changing while they are read",
					 parts[i].name);
		if (err)
			return error_wrap(error, err, "cannot read the %s", parts[i].name);
		if (parts[i].source != SCAN_ADDRESSES)
			host_sort(host);
		*sources &= ~parts[i].source;
	}

	const int err = scan_probe(host);

	return err ? error_wrap(error, err, "cannot ask rdma_cm") : 0;
}

int scan_host(struct host *host, struct error *error)
{
	const int64_t deadline = clock_now() + TIMEOUT;
	struct scanner scanner = { 0 };
	int err;

	/* Nothing says whether a part that was read is still right, so all are read again. */
	do
		err = scan_update(&scanner, host, &(uint32_t){ SCAN_ALL }, error);
	while (err == -EAGAIN && clock_now() < deadline);
	scanner_close(&scanner);
	if (err)
		host_free(host);
	return err;
}
