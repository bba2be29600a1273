/* SPDX-License-Identifier: BSD-2-Clause */
#include "query/direct.h"

#include "host/recording.h"
#include "scan/scan.h"
#include "snapshot/write.h"
#include "util/clock.h"

int direct_build(struct snapshot *snapshot, const char *replay, uint32_t flags, struct error *error)
{
	struct config config = { 0 };
	struct host host = { 0 };
	int err = config_load(&config, NULL, replay != NULL, error);

	if (!err)
		err = replay ? recording_load(&host, replay, error)
			     : scan_host(&host, &config, error);
	if (!err)
		err = map_build(snapshot, &host, &config, flags | (replay ? MAP_REPLAY : 0), error);
	if (!err) {
		snapshot->header->built_at = clock_read(CLOCK_REALTIME);
		snapshot_seal(snapshot);
	}
	host_free(&host);
	config_free(&config);
	return err;
}
