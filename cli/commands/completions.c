/*
 * The scripts hold no knowledge of the commands. On each Tab they pass the words so far to a hidden
 * command, which answers from the tree, and so can name sandboxes and gateways too.
 */
#include <ctype.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/sandbox.h"

/* A gateway that is slow to answer must not freeze the shell. */
#define PATIENCE_SECONDS 2
#define MAX_SANDBOXES 1000

/* Each @ stands for the program's name, and @@ for an @. */
static const struct script {
    const char *shell;
    const char *text;
} scripts[] = {
    { "bash", "_@() {\n"
              "    mapfile -t COMPREPLY < <(\n"
              "        command @ __complete -- \"${COMP_WORDS[@@]:1:COMP_CWORD}\" 2>/dev/null)\n"
              "}\n"
              "complete -o default -F _@ @\n" },
    { "zsh",
      "#compdef @\n"
      "_@() {\n"
      "    local -a found\n"
      "    found=(${(f)\"$(command @ __complete -- \"${(@@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
      "    if (( $#found )); then compadd -a found; else _files; fi\n"
      "}\n"
      "if [[ $funcstack[1] = _@ ]]; then _@; else compdef _@ @; fi\n" },
    { "fish",
      "function __@_complete\n"
      "    set -l word (commandline -ct)\n"
      "    set -l found (command @ __complete -- (commandline -opc)[2..] \"$word\" 2>/dev/null)\n"
      "    set -q found[1]; and printf '%s\\n' $found; or __fish_complete_path \"$word\"\n"
      "end\n"
      "complete -c @ -f -a '(__@_complete)'\n" },
    { "powershell",
      "Register-ArgumentCompleter -Native -CommandName @ -ScriptBlock {\n"
      "    param($word, $line, $cursor)\n"
      "    $before = @@($line.CommandElements | Select-Object -Skip 1 |\n"
      "        Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { \"$_\" })\n"
      "    & @ __complete '--' @@before \"$word\" 2>$null\n"
      "}\n" },
};

static void
print_script(const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text != '@')
            putchar(*text);
        else if (text[1] == '@')
            putchar(*text++);
        else
            (void)fputs(output_program(), stdout);
    }
}

static int
run_completions(struct context *context, struct error *error)
{
    const char *shell = context_operand(context, 0);

    for (size_t i = 0; i < COUNT(scripts); i++) {
        if (text_equal(shell, scripts[i].shell)) {
            print_script(scripts[i].text);
            return 0;
        }
    }
    return context_misuse(context, error,
                          "the shell \"%s\" is not one of: bash, zsh, fish, powershell", shell);
}

static void
add_sandboxes(struct context *context, struct strings *found)
{
    ListSandboxesRequest request = LIST_SANDBOXES_REQUEST__INIT;
    struct sandboxes sandboxes;
    struct error ignored;

    alarm(PATIENCE_SECONDS);
    request.workspace_scope = context_scope(context);
    if (sandbox_list(context, &request, MAX_SANDBOXES, &sandboxes, &ignored) < 0)
        return;

    for (size_t i = 0; i < sandboxes.count; i++)
        strings_add(found, &context->arena, sandboxes.items[i]->metadata->name);
}

/* `placeholder` is a flag's value or an operand, as help shows it. */
static struct strings
values_for(struct context *context, const char *placeholder)
{
    struct strings found = { 0 };
    struct error ignored;

    placeholder += *placeholder == '[';
    const char *kind = arena_copy(&context->arena, placeholder, strcspn(placeholder, "]."));

    if (text_equal(kind, "SANDBOX"))
        add_sandboxes(context, &found);
    else if (text_equal(kind, "GATEWAY"))
        (void)registry_list(&context->arena, &found, &ignored);
    else if (strchr(kind, '|') != NULL)
        found = text_split(&context->arena, kind, '|');
    return found;
}

/* The flag that `word` spells, if that must be followed by a value. */
static const struct flag *
flag_wanting_value(const struct invocation *invocation, const char *word)
{
    const char *name = text_after(word, "--");
    bool is_letter = strlen(word) == 2 && word[0] == '-';

    for (const struct flag *const *table = invocation->tables; *table != NULL; table++) {
        for (const struct flag *flag = *table; flag->name != NULL; flag++) {
            if (name != NULL ? text_equal(name, flag->name) : is_letter && word[1] == flag->letter)
                return flag->value != NULL && flag->value[0] != '[' ? flag : NULL;
        }
    }
    return NULL;
}

static struct strings
flag_names(const struct invocation *invocation, struct arena *arena)
{
    struct strings found = { 0 };

    for (const struct flag *const *table = invocation->tables; *table != NULL; table++) {
        for (const struct flag *flag = *table; flag->name != NULL; flag++) {
            if (flag->help != NULL)
                strings_add(&found, arena, arena_printf(arena, "--%s", flag->name));
        }
    }
    return found;
}

static struct strings
operands_for(struct context *context, const struct command *command)
{
    struct strings found = { 0 };

    for (const struct command *const *child = command->children; child && *child; child++) {
        if ((*child)->summary != NULL)
            strings_add(&found, &context->arena, (*child)->name);
    }
    if (command->operands == NULL)
        return found;

    struct strings expected = text_split(&context->arena, command->operands, ' ');
    size_t position = context->options.operands.count;
    if (text_ends_with(command->operands, "..."))
        position = MIN(position, expected.count - 1);
    return position < expected.count ? values_for(context, expected.items[position]) : found;
}

/* The context takes on the options typed so far, so that --gateway and --workspace count. */
static struct strings
candidates(struct context *context, struct invocation *invocation, const char *partial)
{
    struct strings *words = &invocation->words;
    const struct flag *flag = NULL;
    struct error ignored;

    for (size_t i = 0; i < words->count; i++) {
        if (text_equal(words->items[i], "--"))
            return (struct strings){ 0 };
    }
    if (words->count > 0)
        flag = flag_wanting_value(invocation, words->items[words->count - 1]);

    words->count -= flag != NULL;
    context->options = (struct options){ 0 };
    (void)command_parse(invocation, context, &ignored);

    if (flag != NULL)
        return values_for(context, flag->value);
    if (partial[0] == '-')
        return flag_names(invocation, &context->arena);
    return operands_for(context, invocation->command);
}

/* A shell puts a completion on the command line unquoted, so it must be a plain word. */
static bool
is_plain(const char *word)
{
    for (; *word != '\0'; word++) {
        if (!isalnum((unsigned char)*word) && strchr("-_.:", *word) == NULL)
            return false;
    }
    return true;
}

static int
run_complete(struct context *context, struct error *error)
{
    struct strings typed = context->options.operands;
    const char *partial = typed.items[typed.count - 1];
    struct invocation invocation;

    if (command_find(&invocation, &root_command, &context->arena, typed.count - 1, typed.items,
                     error) < 0)
        return -1;

    struct strings found = candidates(context, &invocation, partial);
    for (size_t i = 0; i < found.count; i++) {
        if (text_after(found.items[i], partial) != NULL && is_plain(found.items[i]))
            puts(found.items[i]);
    }
    return 0;
}

const struct command completions_command = {
    .name = "completions",
    .summary = "Print a shell's script for completing with Tab",
    .details = "Load it from ~/.bashrc or ~/.zshrc, or save it where the shell looks for them.\n",
    .examples = TEXTS("completions bash > ~/.local/share/bash-completion/completions/openshell",
                      "completions fish | source"),
    .operands = "bash|zsh|fish|powershell",
    .run = run_completions,
};

const struct command complete_command = {
    .name = "__complete",
    .examples = TEXTS("__complete -- sandbox cr"),
    .operands = "WORD...",
    .run = run_complete,
};
