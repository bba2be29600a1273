/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Hosts and ports. One is a suspect if no path to it works, or none from it. It takes two partners
 * to tell it from a bad pair, and partners that work with others to tell it from them.
 */
#include "ctl/commands/compare/blame/chance.h"
#include "ctl/commands/compare/blame/stages.h"

#define UNRELIABLE_PARTNERS 3
#define UNRELIABLE_SHARE 4  /* one path in so many fails */
#define UNRELIABLE_FACTOR 3 /* and so many times as often as others on the rail */

static enum mesh_side opposite(enum mesh_side side)
{
	return side == MESH_FROM ? MESH_TO : MESH_FROM;
}

static const struct mesh_tally *tally_at(const struct mesh *mesh, const struct mesh_path *path,
					 enum mesh_side side, bool hosts)
{
	const struct mesh_end *end = mesh_end_of(mesh, path, side);

	return hosts || end->is_no_rail ? &mesh->hosts.items[end->host].tally : &end->tally;
}

/* With @lenient, a partner that works the other way counts against what works neither way. */
static void charge_side(struct inquiry *inquiry, struct mesh_path *path, enum mesh_side side,
			bool hosts, bool lenient)
{
	const struct mesh *mesh = inquiry->mesh;
	const enum mesh_side far = opposite(side);
	const struct mesh_end *end = mesh_end_of(mesh, path, side);
	const struct mesh_tally *own = tally_at(mesh, path, side, hosts);
	const struct mesh_tally *other = tally_at(mesh, path, far, hosts);

	if (own->working[side] || (!hosts && end->is_no_rail))
		return;
	inquiry_charge(
		inquiry,
		(struct charge){
			.suspect = hosts ? end->host : path->ends[side],
			.partner = hosts ? mesh_end_of(mesh, path, far)->host : path->ends[far],
			.path = path,
			.is_firm = other->working[far] ||
				   (lenient && !mesh_working(own) && mesh_working(other)),
		});
}

static void charge_all(struct inquiry *inquiry, bool hosts, bool lenient)
{
	ARRAY_FOR_EACH(path, inquiry->open) {
		charge_side(inquiry, *path, MESH_FROM, hosts, lenient);
		charge_side(inquiry, *path, MESH_TO, hosts, lenient);
	}
}

static bool is_sure(const struct charge *all, size_t count)
{
	return charges_count_partners(all, count, true) > 1;
}

static bool is_likely(const struct charge *all, size_t count)
{
	return charges_count_partners(all, count, true) &&
	       charges_count_partners(all, count, false) > 1;
}

static bool is_unreachable(const struct mesh_tally *tally)
{
	return tally->failing[MESH_TO] && !tally->working[MESH_TO];
}

/* The paths of each direction in which none works. */
static size_t count_hopeless(const struct mesh_tally *tally)
{
	size_t paths = 0;

	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++)
		paths += tally->working[side] ? 0 : tally->failing[side];
	return paths;
}

/* A single port is named as such, unless it is all that is known of a host that is silent. */
static bool is_whole_host(const struct mesh *mesh, const struct charge *all, size_t count)
{
	const struct mesh_host *host = &mesh->hosts.items[all->suspect];
	size_t port = MESH_NONE;

	for (size_t i = 0; i < count; i++)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			const struct mesh_end *end = mesh_end_of(mesh, all[i].path, side);

			if (end->host != all->suspect || end->is_no_rail)
				continue;
			if (port != MESH_NONE && port != end->port_end)
				return true;
			port = end->port_end;
		}
	return !host->has_result && !host->is_nameless &&
	       mesh->ends.items[host->first_end].next == MESH_NONE;
}

static void convict_host(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	const struct mesh_tally *tally = &inquiry->mesh->hosts.items[all->suspect].tally;

	if (is_whole_host(inquiry->mesh, all, count) &&
	    !chance_explains(inquiry->mesh, MESH_NONE, count_hopeless(tally),
			     inquiry->mesh->hosts.count))
		inquiry_convict(inquiry,
				is_unreachable(tally) ? VERDICT_HOST_UNREACHABLE
						      : VERDICT_HOST_REACHES_NONE,
				all->suspect, all, count);
}

static void judge_sure_host(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	if (is_sure(all, count))
		convict_host(inquiry, all, count);
}

static void judge_likely_host(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	if (is_likely(all, count))
		convict_host(inquiry, all, count);
}

void blame_hosts(struct inquiry *inquiry)
{
	charge_all(inquiry, true, false);
	inquiry_judge(inquiry, judge_sure_host);
	charge_all(inquiry, true, true);
	inquiry_judge(inquiry, judge_likely_host);
}

static void convict_port(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	const struct mesh *mesh = inquiry->mesh;
	const struct mesh_end *end = &mesh->ends.items[all->suspect];

	if (!chance_explains(mesh, end->rail, count_hopeless(&end->tally), mesh->hosts.count))
		inquiry_convict(inquiry,
				is_unreachable(&end->tally) ? VERDICT_PORT_UNREACHABLE
							    : VERDICT_PORT_REACHES_NONE,
				all->suspect, all, count);
}

static void judge_sure_port(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	if (is_sure(all, count))
		convict_port(inquiry, all, count);
}

static void judge_likely_port(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	if (is_likely(all, count))
		convict_port(inquiry, all, count);
}

void blame_ports(struct inquiry *inquiry)
{
	charge_all(inquiry, false, false);
	inquiry_judge(inquiry, judge_sure_port);
	charge_all(inquiry, false, true);
	inquiry_judge(inquiry, judge_likely_port);
}

static bool is_hub(struct mesh *mesh, const struct charge *all, size_t count, bool hosts)
{
	size_t tried = 0;

	for (size_t i = 0; i < count; i++) {
		const struct mesh_tally *partner = hosts ? &mesh->hosts.items[all[i].partner].tally
							 : &mesh->ends.items[all[i].partner].tally;

		if (!i || all[i].partner != all[i - 1].partner)
			tried += mesh_tried(partner, MESH_FROM) + mesh_tried(partner, MESH_TO);
	}
	return tried == count && charges_spread(mesh, all, count, false).hosts > 2;
}

static void judge_hub_host(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	if (is_unreachable(&inquiry->mesh->hosts.items[all->suspect].tally) &&
	    is_hub(inquiry->mesh, all, count, true))
		convict_host(inquiry, all, count);
}

static void judge_hub_port(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	const struct mesh *mesh = inquiry->mesh;

	if ((mesh->failures < mesh->paths.count ||
	     is_unreachable(&mesh->ends.items[all->suspect].tally)) &&
	    is_hub(inquiry->mesh, all, count, false))
		convict_port(inquiry, all, count);
}

void blame_hubs(struct inquiry *inquiry)
{
	const size_t first = inquiry->verdicts.count;

	charge_all(inquiry, true, false);
	inquiry_judge(inquiry, judge_hub_host);
	charge_all(inquiry, false, false);
	inquiry_judge(inquiry, judge_hub_port);
	for (size_t i = first; i < inquiry->verdicts.count; i++)
		inquiry->verdicts.items[i].is_unproven = true;
}

static void judge_unreliable(struct inquiry *inquiry, const struct charge *all, size_t count)
{
	const struct mesh_end *end = &inquiry->mesh->ends.items[all->suspect];
	const size_t tried = mesh_tried(&end->tally, MESH_FROM) + mesh_tried(&end->tally, MESH_TO);
	const double usual = chance_of_failure(inquiry->mesh, end->rail) * (double)tried;
	const size_t partners = charges_count_partners(all, count, true);

	if (partners >= UNRELIABLE_PARTNERS &&
	    !chance_explains(inquiry->mesh, end->rail, partners, inquiry->mesh->hosts.count) &&
	    UNRELIABLE_SHARE * count >= tried && (double)count >= UNRELIABLE_FACTOR * usual)
		inquiry_convict(inquiry, VERDICT_PORT_UNRELIABLE, all->suspect, all, count);
}

/* A partner is firm if this pair's two directions can be all of its open failures. */
void blame_unreliable_ports(struct inquiry *inquiry)
{
	struct mesh *mesh = inquiry->mesh;
	size_t *open = calloc(mesh->ends.count + 1, sizeof(*open));

	mesh->failed |= !open;
	if (!open)
		return;
	ARRAY_FOR_EACH(path, inquiry->open) {
		open[(*path)->ends[MESH_FROM]]++;
		open[(*path)->ends[MESH_TO]]++;
	}
	ARRAY_FOR_EACH(path, inquiry->open)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			const size_t partner = (*path)->ends[opposite(side)];
			const bool firm = open[partner] <= 2 &&
					  mesh_working(&mesh->ends.items[partner].tally);

			inquiry_charge(inquiry, (struct charge){ (*path)->ends[side], partner,
								 *path, firm });
		}
	inquiry_judge(inquiry, judge_unreliable);
	free(open);
}
