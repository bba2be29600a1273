/* SPDX-License-Identifier: BSD-2-Clause */
/* The rule about RDMA ports of the kernel's NVMe-oF target that NVMe hosts cannot connect to. */
#include <stdio.h>

#include "diag/verdict.h"
#include "doctor/context.h"
#include "util/text.h"

#define LINKS NVMET_DIRECTORY "/ports/%d/subsystems"

enum doctor_data needs_nvmet(const struct doctor *doctor)
{
	return doctor->host->nvmet.is_known ? DATA_ENOUGH : DATA_MISSING;
}

static struct finding *add_finding(struct doctor *doctor, const struct host_nvmet_port *port,
				   enum severity severity)
{
	char local[ENDPOINT_TEXT_SIZE];

	endpoint_format(&port->address, port->scope, (uint16_t)port->service_port, doctor->host,
			local);

	struct finding *finding = local[0] ? doctor_add(doctor, severity, "%s", local)
					   : doctor_add(doctor, severity, "port %d", port->id);

	buffer_printf(&finding->evidence, "Port %d of the NVMe-oF target ", port->id);
	return finding;
}

/*
 * nvmetcli stops at its first failure, so one link by hand would leave the rest undone. @command
 * does what @by_hand says, and may be empty.
 */
static void suggest_setup(const struct doctor *doctor, struct finding *finding, const char *by_hand,
			  const char *command)
{
	if (doctor->host->nvmet.is_saved) {
		buffer_add_text(
			&finding->fix,
			"If nvmet.service has failed, remove the cause that \"journalctl -u "
			"nvmet\" shows, and restart it. That restores the whole saved target, "
			"but it ends all connections and drops unsaved changes. Otherwise, ");
		buffer_add_text(&finding->commands,
				"if systemctl is-failed nvmet; then systemctl restart nvmet; fi\n");
	} else {
		buffer_add_text(&finding->fix, "By hand, ");
		buffer_add_text(&finding->commands, command);
	}
	buffer_add_text(&finding->fix, by_hand);
}

static const struct rdmamap_answer *find_best(const struct doctor *doctor,
					      const struct host_nvmet_port *port)
{
	const struct lookup address = { .address = port->address,
					.scope = port->scope,
					.filter.flags = LOOKUP_EVERYTHING };

	return lookup_anything(doctor->map, &address);
}

/* The map does not say whether the addresses of an excluded device work. */
static bool can_be_bound(const struct rdmamap_answer *best)
{
	return best && (answer_is_active(best) || answer_reason(best) == REASON_EXCLUDED);
}

static void suggest_address(const struct doctor *doctor, struct finding *finding,
			    const struct host_nvmet_port *port)
{
	const struct host_link *scope = host_find_link(doctor->host, port->scope);
	char target[RDMAMAP_ADDRESS_SIZE + RDMAMAP_NETDEV_SIZE];

	snprintf(target, sizeof(target), "%s%s%s", IP_TEXT(&port->address), scope ? "%" : "",
		 scope ? scope->name : "");
	buffer_add_text(&finding->fix, "Bring the address back on an RDMA port, and run doctor "
				       "again. The command below shows what the address lacks.");
	buffer_printf(&finding->commands, "rdma-mapctl explain %s\n", TEXT_WORD(target));
}

static bool is_wildcard(const struct host_nvmet_port *port)
{
	return ip_is_unspecified(&port->address) || ip_is_loopback(&port->address);
}

static void report_no_port(struct doctor *doctor)
{
	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "nvmet");

	buffer_add_text(
		&finding->evidence,
		"The NVMe-oF target has subsystems but no port, so no NVMe host can connect.");
	suggest_setup(doctor, finding, "create a port, and link the subsystems to it.", "");
}

/* A link that failed leaves no trace, so this cannot tell whether the port is empty on purpose. */
static void report_empty(struct doctor *doctor, const struct host_nvmet_port *port)
{
	struct finding *finding = add_finding(doctor, port, SEVERITY_WARNING);

	buffer_add_text(&finding->evidence,
			"has no subsystem, so it does not listen. This happens when a subsystem is "
			"linked before the port's address exists, for example at boot.");
	if (port->address.family && !is_wildcard(port) && !can_be_bound(find_best(doctor, port))) {
		buffer_add_text(&finding->evidence, " The address is not active now.");
		suggest_address(doctor, finding, port);
		return;
	}

	char command[256];

	snprintf(command, sizeof(command), "ln -s " NVMET_DIRECTORY "/subsystems/NQN " LINKS "\n",
		 port->id);
	suggest_setup(doctor, finding,
		      "link the port's subsystems, or remove the port if it is not used.", command);
}

/* The kernel listens again only when the last link is removed and a first one is made. */
static void report_no_listener(struct doctor *doctor, const struct host_nvmet_port *port)
{
	struct finding *finding = add_finding(doctor, port, SEVERITY_ERROR);

	buffer_add_text(&finding->evidence,
			"has no listener, so NVMe hosts are refused. The kernel drops the listener "
			"when its device is removed, as in a reload of the driver.");
	buffer_add_text(&finding->fix,
			"Unlink all of the port's subsystems, and link them again. "
			"nvmet-follow.service does that whenever a listener is lost.");
	buffer_printf(&finding->commands,
		      "linked=$(readlink -f " LINKS "/*)\n"
		      "rm " LINKS "/*\n"
		      "echo \"$linked\" | xargs -d '\\n' ln -s -t " LINKS "\n",
		      port->id, port->id, port->id);
}

static void report_inactive(struct doctor *doctor, const struct host_nvmet_port *port,
			    const struct rdmamap_answer *best)
{
	struct finding *finding = add_finding(doctor, port, SEVERITY_ERROR);

	buffer_add_text(&finding->evidence, "cannot be reached, because ");
	if (best)
		buffer_printf(&finding->evidence, "its address is not active (%s).", best->reason);
	else
		buffer_add_text(&finding->evidence, "this host does not have its address.");
	suggest_address(doctor, finding, port);
}

static void check_one_address(struct doctor *doctor, const struct host_nvmet_port *port)
{
	const struct host_nvmet_listen *listen = ARRAY_FIRST(port->listens);

	if (!listen) {
		const struct rdmamap_answer *best = find_best(doctor, port);

		if (can_be_bound(best))
			report_no_listener(doctor, port);
		else
			report_inactive(doctor, port, best);
		return;
	}

	const struct bound_id id = { .device = listen->device,
				     .port = listen->port,
				     .address = port->address,
				     .scope = port->scope,
				     .netns = PROCESS_NETNS_OURS,
				     .is_listen = true };
	const struct verdict verdict = verdict_of_id(&id, doctor->host, doctor->map);

	/* A listener on the wrong device is reported as listener-stranded. */
	if (verdict.problem == PROBLEM_ADDRESS_GONE || verdict.problem == PROBLEM_PATH_DOWN)
		report_inactive(doctor, port, verdict.answer);
}

static bool listens_on(const struct host_nvmet_port *port, int32_t device)
{
	ARRAY_FOR_EACH(listen, port->listens)
		if (listen->device == device)
			return true;
	return false;
}

/* Soft-iWARP binds a wildcard listen to the device's own netdev, and so misses a VLAN above it. */
static bool wildcard_misses(const struct host *host, const struct rdmamap_answer *answer)
{
	const struct host_device *device = host_find_device(host, answer->ibdev_index);
	const struct host_port *port = device ? host_find_port(device, answer->port) : NULL;

	return port && port->transport == RDMAMAP_TRANSPORT_IWARP && !device->pci[0] &&
	       port->ifindex != answer->ifindex && answer_is_routable(answer);
}

static void report_missed_device(struct doctor *doctor, const struct host_nvmet_port *port,
				 const struct rdmamap_answer *answer)
{
	struct finding *finding = add_finding(doctor, port, SEVERITY_ERROR);

	buffer_printf(&finding->evidence,
		      "has no listener on %s, so NVMe hosts that connect to %s are refused.",
		      answer->device, answer->address);
	buffer_add_text(&finding->fix,
			"On iWARP, stop the TCP server that has the same port number. Then "
			"create the device again, or reload its driver.");
}

static void report_missed_address(struct doctor *doctor, const struct host_nvmet_port *port,
				  const struct rdmamap_answer *answer)
{
	struct finding *finding = add_finding(doctor, port, SEVERITY_WARNING);

	buffer_printf(&finding->evidence,
		      "does not serve %s on %s. On soft-iWARP, a wildcard listener serves only "
		      "the device's own netdev.",
		      answer->address, answer->netdev);
	buffer_add_text(&finding->fix, "Replace the port with one port for each address.");
}

static void check_wildcard(struct doctor *doctor, const struct host_nvmet_port *port)
{
	const struct lookup active = { .filter.family = port->address.family };
	const struct rdmamap_answer *missed = NULL;

	LOOKUP_FOR_EACH(answer, doctor->map, &active) {
		if (!listens_on(port, answer->ibdev_index)) {
			report_missed_device(doctor, port, answer);
			return;
		}
		if (!missed && wildcard_misses(doctor->host, answer))
			missed = answer;
	}
	if (missed)
		report_missed_address(doctor, port, missed);
	if (lookup_best(doctor->map, &active))
		return;
	/* The map does not say whether the addresses of an excluded device work. */
	ARRAY_FOR_EACH(address, doctor->host->addresses) {
		const struct rdmamap_answer *best =
			lookup_anything(doctor->map, LOOKUP_OF_ADDRESS(&address->address));

		if (best && best->family == port->address.family &&
		    answer_reason(best) == REASON_EXCLUDED)
			return;
	}

	struct finding *finding = add_finding(doctor, port, SEVERITY_ERROR);

	buffer_printf(&finding->evidence,
		      "cannot be reached, because no RDMA port has an active IPv%d address.",
		      port->address.family == AF_INET ? 4 : 6);
	buffer_add_text(&finding->fix, "Bring up an address on an RDMA port. The target then "
				       "serves it without a further step.");
}

/* A target without any subsystem has nothing to serve, so its ports are rightly empty. */
void check_nvmet(struct doctor *doctor)
{
	if (!doctor->host->nvmet.subsystems)
		return;
	if (doctor->host->nvmet.has_no_port)
		report_no_port(doctor);
	ARRAY_FOR_EACH(port, doctor->host->nvmet.ports) {
		if (!port->subsystems)
			report_empty(doctor, port);
		else if (is_wildcard(port))
			check_wildcard(doctor, port);
		else if (port->address.family)
			check_one_address(doctor, port);
	}
}
