/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rules about the cards (their GUIDs, PCIe links, rates and access to GPU memory), and about
 * whether the user can open them and lock memory for them.
 */
#include "doctor/context.h"
#include "rails/near.h"

/* From 8 GT/s on, the line code takes 2 bits in 130. Below that, it takes 2 in 10. */
#define PCIE_GEN3_SPEED 8000

#define KIB_IN_MIB 1024
#define MEMLOCK_BROKEN_KIB KIB_IN_MIB	    /* below this, hardly any program starts */
#define MEMLOCK_LOW_KIB (1024 * KIB_IN_MIB) /* below this, a real job's buffers do not fit */

static bool uses_guid(const struct rail_port *port)
{
	return port_works(port) && (port->port->transport == RDMAMAP_TRANSPORT_ROCE ||
				    port->port->transport == RDMAMAP_TRANSPORT_IB);
}

enum doctor_data needs_guid(const struct doctor *doctor, const struct rail_port *port)
{
	(void)doctor;
	return uses_guid(port) && !port->device->node_guid[0] ? DATA_MISSING : DATA_ENOUGH;
}

void check_guid(struct doctor *doctor, const struct rail_port *port)
{
	const char *guid = port->device->node_guid;

	if (!uses_guid(port) || guid[strspn(guid, "0:")])
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "%s", port->device->name);

	buffer_add_text(&finding->evidence,
			"Its node GUID is zero. rdma_cm tells peers apart by their GUIDs, so "
			"connections between such devices fail.");
	buffer_add_text(
		&finding->fix,
		"On the host, use \"ip link set PF vf N\" to give the VF a MAC, or on InfiniBand a "
		"node_guid and a port_guid. Then unbind the VF from its driver and bind it again.");
}

static int64_t pcie_mbps(const struct host_device *device)
{
	const int64_t raw = (int64_t)device->pcie_speed * device->pcie_width;

	return device->pcie_speed < PCIE_GEN3_SPEED ? raw * 8 / 10 : raw * 128 / 130;
}

/* Returns the total rate of the working ports on @port's card, or -1 if one is unknown. */
static int64_t card_mbps(const struct doctor *doctor, const struct rail_port *port)
{
	int64_t sum = 0;

	ARRAY_FOR_EACH(rail, doctor->ports) {
		if (rail != port &&
		    (port->device->physfn[0] || rail->device->physfn[0] || !port_works(rail) ||
		     !host_same_card(port->device->pci, rail->device->pci)))
			continue;
		if (rail->port->rate_mbps <= 0)
			return -1;
		sum += rail->port->rate_mbps;
	}
	return sum;
}

static bool has_pcie_link(const struct host_device *device)
{
	return device->pcie_speed > 0 && device->pcie_width > 0;
}

enum doctor_data needs_pcie_link(const struct doctor *doctor, const struct rail_port *port)
{
	(void)doctor;
	return port_works(port) && port->device->pci[0] && !has_pcie_link(port->device)
		       ? DATA_MISSING
		       : DATA_ENOUGH;
}

void check_pcie_link(struct doctor *doctor, const struct rail_port *port)
{
	const struct host_device *device = port->device;

	if (!port_works(port) || !has_pcie_link(device))
		return;
	if (device->pcie_speed >= device->pcie_max_speed &&
	    device->pcie_width >= device->pcie_max_width)
		return;

	const int64_t needed = card_mbps(doctor, port);
	const bool enough = needed > 0 && needed <= pcie_mbps(device);
	struct finding *finding =
		doctor_add(doctor, enough ? SEVERITY_NOTE : SEVERITY_WARNING, "%s", device->name);

	buffer_printf(&finding->evidence,
		      "Its PCIe link runs at %g GT/s x%d, but the card can do %g GT/s x%d. The "
		      "link carries "
		      "%jd Gb/s%s.",
		      device->pcie_speed / 1000.0, device->pcie_width,
		      device->pcie_max_speed / 1000.0, device->pcie_max_width,
		      (intmax_t)pcie_mbps(device) / 1000,
		      enough ? ", which is enough for its ports" : "");
	buffer_add_text(
		&finding->fix,
		"Check the slot's speed, width and firmware settings, and reseat the card.");
}

enum doctor_data needs_rate(const struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port_works(port) && port->port->rate_mbps <= 0)
			ARRAY_FOR_EACH(other, doctor->ports)
				if (doctor_is_peer(port, other))
					return DATA_PARTIAL;
	return DATA_ENOUGH;
}

static int32_t rate_of(const struct rail_port *port)
{
	return port->port->rate_mbps;
}

static int compare_rates(const void *a, const void *b)
{
	return COMPARE(rate_of(b), rate_of(a));
}

/* Many ports at one lower rate may be a second fabric. A few suggest bad cables. */
static void report_rate(struct doctor *doctor, const struct rail_port *port,
			const struct rail_port *fastest)
{
	const int32_t rate = rate_of(port);
	bool shares_subnet = false;
	size_t as_slow = 1;
	size_t all = 1;

	ARRAY_FOR_EACH(rail, doctor->ports) {
		if (!doctor_is_peer(port, rail))
			continue;
		all++;
		as_slow += rail->port->rate_mbps == rate;
		shares_subnet |= rail->port->rate_mbps > rate && doctor_share_subnet(port, rail);
	}

	const bool surely_peers =
		shares_subnet || (port->device->board_id[0] && port->port->sm_lid > 0);
	const bool odd = surely_peers || as_slow == 1 || 4 * as_slow <= all;
	struct finding *finding =
		doctor_add(doctor, odd ? SEVERITY_WARNING : SEVERITY_NOTE, "%s", port->name);

	buffer_printf(
		&finding->evidence,
		"It runs at %g Gb/s, and the similar port %s at %g. A job that uses both waits for "
		"the slower one.",
		rate / 1000.0, fastest->name, fastest->port->rate_mbps / 1000.0);
	buffer_add_text(&finding->fix,
			"Unless it is on another fabric, check its cable and the switch's port.");
}

void check_rate(struct doctor *doctor)
{
	struct sorted ranking = doctor_rank(doctor, compare_rates);

	ARRAY_FOR_EACH(port, doctor->ports) {
		const struct rail_port *fastest =
			port_works(port) && rate_of(port) > 0
				? doctor_best_peer(ranking, port, compare_rates)
				: port;

		if (fastest != port)
			report_rate(doctor, port, fastest);
	}
	sorted_free(&ranking);
}

/* Soft devices cannot use peer memory, and EFA's driver reaches GPU memory by itself. */
static bool could_use_peer_memory(const struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port_works(port) && port->device->pci[0] &&
		    port->port->transport != RDMAMAP_TRANSPORT_OTHER)
			return true;
	return false;
}

enum doctor_data needs_gpus(const struct doctor *doctor)
{
	const struct host *host = doctor->host;
	const bool known = gpu_can_tell(host) && (host->peer_memory >= 0 || !gpu_count(host));

	return known || !could_use_peer_memory(doctor) ? DATA_ENOUGH : DATA_PARTIAL;
}

void check_peer_memory(struct doctor *doctor)
{
	const struct host *host = doctor->host;

	if (host->peer_memory != 0 || !gpu_count(host) || !could_use_peer_memory(doctor))
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_NOTE, "GPUs");

	buffer_add_text(&finding->evidence,
			"No module for peer memory is loaded. Unless a program uses dma-buf, "
			"its data then passes through host memory on the way to and from a GPU.");
	buffer_add_text(&finding->fix,
			"Load nvidia_peermem, or the equivalent for your GPU's driver.");
}

/*
 * A container runtime or a scheduler may give a job some devices, and withhold the nodes of the
 * rest.
 */
static bool is_withheld(const struct doctor *doctor, const struct host_device *device)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port_works(port) && !port->device->open_error[0])
			return host_open_failed_with(device, ENOENT) ||
			       host_open_failed_with(device, EPERM);
	return false;
}

/* A program that opened the device with the system's own libibverbs has nothing more to check. */
enum doctor_data needs_library(const struct doctor *doctor, const struct rail_port *port)
{
	const int32_t state = port->device->library;

	return !doctor->host->own_providers || !port->usable || state == HOST_LIBRARY_FOUND ||
			       state == HOST_LIBRARY_MISSING
		       ? DATA_ENOUGH
		       : DATA_MISSING;
}

void check_library(struct doctor *doctor, const struct rail_port *port)
{
	if (!port->usable || port->device->library != HOST_LIBRARY_MISSING)
		return;

	struct finding *finding =
		doctor_add(doctor, port->role == ROLE_RAIL ? SEVERITY_ERROR : SEVERITY_NOTE, "%s",
			   port->device->name);

	buffer_printf(&finding->evidence,
		      "%s So programs cannot use the device, and NCCL silently falls back to TCP.",
		      port->device->library_why);
	buffer_add_text(&finding->fix, HOST_LIBRARY_FIX);
}

void check_verbs_access(struct doctor *doctor, const struct rail_port *port)
{
	const struct host_device *device = port->device;

	if (!port->is_ours || !device->open_error[0])
		return;

	const bool withheld = is_withheld(doctor, device);
	struct finding *finding =
		doctor_add(doctor, withheld ? SEVERITY_NOTE : SEVERITY_ERROR, "%s", device->name);

	buffer_printf(&finding->evidence, "%s cannot open it: %s.",
		      doctor->is_here ? "This user" : "The user who made the map",
		      device->open_error);
	if (withheld)
		buffer_add_text(&finding->fix,
				"None is needed if the job was given only the other devices.");
	else if (host_open_failed_with(device, ENOMEM))
		buffer_add_text(&finding->fix, "The card has no context left. \"rdma resource show "
					       "ctx\" lists who has them.");
	else
		buffer_add_text(
			&finding->fix,
			"Load ib_uverbs, install the device's libibverbs provider, and give the "
			"user or the container read and write access to /dev/infiniband/uverbs*.");
	if (host_open_failed_with(device, EACCES))
		buffer_add_text(&finding->commands, "chmod a+rw /dev/infiniband/uverbs*\n");
}

enum doctor_data needs_memlock_limit(const struct doctor *doctor)
{
	return doctor->host->memlock_kib < 0 && doctor->ports.count ? DATA_MISSING : DATA_ENOUGH;
}

void check_memlock(struct doctor *doctor)
{
	const int32_t limit = doctor->host->memlock_kib;

	if (limit >= MEMLOCK_LOW_KIB || !doctor->ports.count)
		return;

	struct finding *finding =
		doctor_add(doctor, limit < MEMLOCK_BROKEN_KIB ? SEVERITY_ERROR : SEVERITY_WARNING,
			   "ulimit -l");

	buffer_printf(&finding->evidence,
		      "%s may lock %d KiB of memory. Registering more for RDMA fails with ENOMEM.",
		      doctor->is_here ? "This process" : "The process that made the map", limit);
	buffer_add_text(&finding->fix,
			"Lift the limit where the job starts. For a login shell: "
			"\"* - memlock unlimited\" in "
			"/etc/security/limits.conf. For a systemd unit: "
			"LimitMEMLOCK=infinity. For Slurm: LimitMEMLOCK=infinity in slurmd's unit, "
			"and PropagateResourceLimitsExcept=MEMLOCK in slurm.conf. "
			"For a container: --ulimit memlock=-1, "
			"or the capability IPC_LOCK. For a shell that is running:");
	buffer_add_text(&finding->commands,
			doctor->host->memlock_max_kib >= MEMLOCK_LOW_KIB
				? "ulimit -S -l \"$(ulimit -H -l)\"\n"
				: "prlimit --memlock=unlimited --pid SHELL-PID  # as root\n");
}
