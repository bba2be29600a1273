/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Builds one UDP frame and sends it through a packet socket, which needs CAP_NET_RAW.
 *
 *	send_frame DESTINATION PORT TEXT [SOURCE]
 *
 * The same buffer can be posted to a raw packet queue pair. See rdmamap-eth(3).
 */
#include <err.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <rdmamap/eth.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct sockaddr *parse_address(const char *text, struct sockaddr_storage *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *found;

	if (getaddrinfo(text, NULL, &hints, &found))
		errx(2, "%s is not an IPv4 or IPv6 address.", text);
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return (const struct sockaddr *)address;
}

static uint16_t parse_port(const char *text)
{
	char *end;
	const long port = strtol(text, &end, 10);

	if (*end || port < 1 || port > UINT16_MAX)
		errx(2, "%s is not a port from 1 to 65535.", text);
	return (uint16_t)port;
}

static void find_path(const char *destination, const char *source, struct rdmamap_eth_path *path)
{
	struct sockaddr_storage to, from;
	const struct rdmamap_eth_request request = {
		.destination = parse_address(destination, &to),
		.source = source ? parse_address(source, &from) : NULL,
		.resolve_ms = 3000,
	};
	struct rdmamap_why why;
	struct rdmamap *map;
	const int opened = rdmamap_open(&map, NULL);

	if (opened < 0)
		errx(1, "Cannot open the map: %s.", strerror(-opened));
	if (rdmamap_eth_path_find(map, &request, path, NULL, &why) < 0)
		errx(1, "%s", why.message);
	rdmamap_close(map);
}

/* The frame already has its VLAN tags, so it must leave through the netdev below the VLANs. */
static void send_frame(const struct rdmamap_eth_path *path, const uint8_t *frame, size_t length)
{
	const struct sockaddr_ll to = { .sll_family = AF_PACKET,
					.sll_ifindex = path->frame_ifindex };
	const int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd < 0)
		err(1, "Cannot open a packet socket, which needs CAP_NET_RAW");
	if (sendto(fd, frame, length, 0, (const struct sockaddr *)&to, sizeof(to)) < 0)
		err(1, "Cannot send the frame");
	close(fd);
}

int main(int argc, char **argv)
{
	static uint8_t frame[RDMAMAP_ETH_MAX_HEADERS + UINT16_MAX];
	struct rdmamap_eth_template headers;
	struct rdmamap_eth_path path;
	struct rdmamap_why why;

	if (argc != 4 && argc != 5)
		errx(2, "usage: send_frame DESTINATION PORT TEXT [SOURCE]");

	const uint16_t port = parse_port(argv[2]);
	const struct rdmamap_eth_udp udp = { .source_port = port, .destination_port = port };
	const size_t payload_length = strlen(argv[3]);

	find_path(argv[1], argv[4], &path);
	if (rdmamap_eth_prepare(&headers, &path, &udp, &why) < 0 ||
	    rdmamap_eth_check_payload(&path, RDMAMAP_ETH_RAW_FRAME, payload_length, &why) < 0)
		errx(1, "%s", why.message);

	/* A real sender would do the steps above once, and repeat only this for each frame. */
	const int length =
		rdmamap_eth_build(&headers, frame, sizeof(frame), argv[3], payload_length);

	if (length < 0)
		errx(1, "Cannot build the frame: %s.", strerror(-length));
	send_frame(&path, frame, (size_t)length);
	printf("Sent a frame of %d bytes.\n", length);
	return 0;
}
