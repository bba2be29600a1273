/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of commands and options, from which parsing, --help and completion all work. */
#ifndef CTL_CATALOG_H
#define CTL_CATALOG_H

#include "ctl/common/command.h"

/* The parser knows these by name: the default, the one for a lone target, and that of links. */
extern const struct command command_show, command_lookup, command_compat;

/* NULL if no command has this name. */
const struct command *catalog_find_command(const char *name);
/* Appends the name of each command after a space. */
void catalog_list_commands(struct buffer *names);

/* NULL unless @command takes this option. If @command is NULL, any shared option is found. */
const struct command_option *catalog_find_option(const struct command *command, const char *name);
/* The same for any command, since an option may come before its command. */
const struct command_option *catalog_find_any_option(const char *name);
/* Appends the name of each option of @command that --help lists, after a space. */
void catalog_list_options(struct buffer *names, const struct command *command);

/* The columns that -o chooses from, for the command and the options of @invocation. */
const struct description *catalog_columns(const struct invocation *invocation);

/* Prints the help of @command, or the overview if that is NULL. */
void catalog_print_help(const struct command *command);

#endif
