/* SPDX-License-Identifier: BSD-2-Clause */
/* Helpers for the test programs that read one request a line, and print one line for each. */
#ifndef TESTS_TOOLS_WORDS_H
#define TESTS_TOOLS_WORDS_H

#include <errno.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WORDS 4

struct request {
	const char *name;
	/* the words after the name; NULL where missing */
	void (*run)(char *const words[MAX_WORDS]);
};

/* Parses an address, which may have a %scope. */
static inline struct sockaddr *parse_sockaddr(struct sockaddr_storage *to, const char *text)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *found = NULL;

	if (!text)
		return NULL;
	if (getaddrinfo(text, NULL, &hints, &found) != 0) {
		fprintf(stderr, "not an address: %s\n", text);
		exit(2);
	}
	memcpy(to, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return (struct sockaddr *)to;
}

#define SOCKADDR(text) parse_sockaddr(&(struct sockaddr_storage){ 0 }, text)

static inline int parse_int(const char *text)
{
	return text ? (int)strtol(text, NULL, 0) : 0;
}

#if !__GLIBC_PREREQ(2, 32)
/* The names of the errors that the libraries return. */
static inline const char *strerrorname_np(int number)
{
#define NAME(name) [name] = #name
	static const char *const names[] = {
		NAME(E2BIG),	       NAME(EACCES),	   NAME(EADDRINUSE),  NAME(EADDRNOTAVAIL),
		NAME(EAFNOSUPPORT),    NAME(EAGAIN),	   NAME(EBADMSG),     NAME(EBUSY),
		NAME(ECONNREFUSED),    NAME(EDESTADDRREQ), NAME(EHOSTDOWN),   NAME(EHOSTUNREACH),
		NAME(EINTR),	       NAME(EINVAL),	   NAME(EIO),	      NAME(ELIBACC),
		NAME(ELOOP),	       NAME(EMEDIUMTYPE),  NAME(EMFILE),      NAME(EMSGSIZE),
		NAME(ENAMETOOLONG),    NAME(ENETDOWN),	   NAME(ENETUNREACH), NAME(ENODATA),
		NAME(ENODEV),	       NAME(ENOENT),	   NAME(ENOMEM),      NAME(ENOTUNIQ),
		NAME(ENXIO),	       NAME(EOPNOTSUPP),   NAME(EPERM),	      NAME(EPROTO),
		NAME(EPROTONOSUPPORT), NAME(ERANGE),	   NAME(ESTALE),      NAME(ETIMEDOUT),
		NAME(EXDEV),
	};
#undef NAME
	const bool known = (size_t)number < sizeof(names) / sizeof(names[0]) && names[number];

	return known ? names[number] : strerror(number);
}
#endif

/* Prints the name of a negative errno. Returns whether @result is one. */
static inline bool print_error(int result)
{
	if (result < 0)
		printf("%s", strerrorname_np(-result));
	return result < 0;
}

/* @requests ends with one that has no name. */
static inline int serve_requests(const struct request *requests)
{
	char line[512];

	while (fgets(line, sizeof(line), stdin)) {
		const struct request *request = requests;
		const char *name = strtok(line, " \n");
		char *words[MAX_WORDS];

		for (size_t i = 0; i < MAX_WORDS; i++)
			words[i] = strtok(NULL, " \n");
		while (name && request->name && strcmp(request->name, name) != 0)
			request++;
		if (!name || !request->name)
			return 2;
		request->run(words);
		putchar('\n');
		fflush(stdout);
	}
	return 0;
}

#endif
