/*
 * The tree of commands, from which dispatch, help, suggestions and completions all come.
 *
 * To add a group: define its `struct command` in a file of cli/commands/, and name it in the table
 * in cli/commands/root.c. A command reads what it needs through cli/context.h.
 */
#pragma once

#include "cli/context.h"

#define EXIT_USAGE 2

/* A list of strings that ends with NULL. */
#define TEXTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum trailing {
    TRAILING_NONE,     /* what follows "--" is more operands */
    TRAILING_OPTIONAL, /* what follows "--" is a command */
    TRAILING_REQUIRED, /* a command starts there or at the first operand, whatever flags it has */
};

struct command {
    const char *name;
    const char *const *aliases;  /* or NULL */
    const char *summary;         /* one line; NULL keeps the command out of help and completions */
    const char *details;         /* lines that each end in a newline, or NULL */
    const char *const *examples; /* without the program's name; at least one */

    /* A group has these, and what follows only if it also does something when none is named. */
    const struct command *const *children;

    /*
     * Such as "SANDBOX PATH [DESTINATION]" or "[SANDBOX]...", which also says how many there may
     * be. Here and as a flag's value, SANDBOX, GATEWAY and one|two are completed by the shell.
     */
    const char *operands;
    enum trailing trailing;
    const struct flag *flags;
    const char *const *conflicts; /* sets such as "tty no-tty", of which one flag may be given */
    bool has_output;              /* takes --output, and heeds context->format */

    /* Returns the exit status, or -1 with an error, which is printed and gives the status 1. */
    int (*run)(struct context *, struct error *);
};

extern const struct command root_command;
extern const struct flag command_global_flags[];

/* What a command line asks for. */
struct invocation {
    const struct command *command;
    const char *path;             /* such as "openshell sandbox list" */
    const struct flag *tables[4]; /* the command's flags, as options_parse takes them */
    struct strings words;         /* the arguments, less those that named the command */
};

/* Follows the arguments down the tree. On an error, the invocation is that of the last group. */
int command_find(struct invocation *, const struct command *root, struct arena *, size_t count,
                 const char *const *arguments, struct error *);

/* Parses the words. Unless they ask for help or the version, checks them against the command. */
int command_parse(const struct invocation *, struct context *, struct error *);

/* Returns the exit status, having printed any error. */
int command_run(const struct command *root, size_t count, const char *const *arguments);
