#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "nacre/doctor.pb-c.h"

#define MAX_REPORT_SIZE MIB

static const struct outcome {
    const char *name;
    const char *word;
    enum style style;
} outcomes[] = {
    [HOST_CHECK__OUTCOME__UNSPECIFIED] = { "unknown", "unknown", STYLE_PLAIN },
    [HOST_CHECK__OUTCOME__PASSED] = { "passed", "ok", STYLE_GOOD },
    [HOST_CHECK__OUTCOME__WARNING] = { "warning", "warning", STYLE_BUSY },
    [HOST_CHECK__OUTCOME__FAILED] = { "failed", "FAILED", STYLE_BAD },
};

/* The check of the gateway itself, which names no driver, and then those of its host. */
struct findings {
    HostCheck gateway;
    const CheckHostResponse *host; /* or NULL */
};

static const struct outcome *
outcome_of(const HostCheck *check)
{
    return &outcomes[(size_t)check->outcome < COUNT(outcomes) ? check->outcome : 0];
}

/* The drivers are in the gateway's program, which the CLI runs rather than grow by them. */
static const CheckHostResponse *
check_this_host(struct arena *arena, struct error *error)
{
    char *const command[] = { file_beside_program(arena, "openshell-gateway", error),
                              "--report-host", NULL };
    cleanup_fd int output = memfd_create("report", MFD_CLOEXEC);
    cleanup_buffer struct buffer report = { 0 };
    posix_spawn_file_actions_t actions;
    int status = -1;
    pid_t child;

    if (command[0] == NULL)
        return NULL;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (posix_spawn(&child, command[0], &actions, NULL, command, environ) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    posix_spawn_file_actions_destroy(&actions);

    if (status != 0) {
        error_set(error, ERROR_FAILED_PRECONDITION, "%s could not check this host", command[0]);
        return NULL;
    }
    if (file_read(AT_FDCWD, arena_printf(arena, "/proc/self/fd/%d", output), MAX_REPORT_SIZE,
                  &report, error) < 0)
        return NULL;
    return wire_unpack(&check_host_response__descriptor, (struct slice){ report.data, report.size },
                       arena, error);
}

static int
examine(struct context *context, struct findings *findings, struct error *error)
{
    const struct method method = METHOD("nacre.v1.Doctor", CheckHost, check_host_response);
    const CheckHostRequest request = CHECK_HOST_REQUEST__INIT;
    const struct registration *gateway = context_gateway(context, error);
    struct arena *arena = &context->arena;
    HostCheck *check = &findings->gateway;

    if (gateway == NULL &&
        (error->code != ERROR_NOT_FOUND || options_has(&context->options, "gateway")))
        return -1;

    check->subject = "gateway";
    if (gateway != NULL &&
        (findings->host = context_call(context, method, &request, error)) != NULL) {
        check->outcome = HOST_CHECK__OUTCOME__PASSED;
        check->detail = arena_printf(arena, "%s at %s", gateway->name, gateway->endpoint);
        return 0;
    }

    struct strings lines = text_split(arena, error->message, '\n');
    const char *cause = lines.count > 0 ? lines.items[0] : "it does not answer";

    /* What works here says nothing about a gateway that runs elsewhere, or that refuses us. */
    if (gateway != NULL && (gateway->is_remote || error->code != ERROR_UNAVAILABLE)) {
        check->outcome = HOST_CHECK__OUTCOME__FAILED;
        check->detail = cause;
        check->remedy = lines.count > 1 ? lines.items[1] : "";
        return 0;
    }

    check->outcome = HOST_CHECK__OUTCOME__WARNING;
    check->detail = arena_printf(arena, "%s, so these checks are of this host and user",
                                 gateway != NULL ? cause : "none is registered");
    check->remedy = "start one with `openshell-gateway`";
    findings->host = check_this_host(arena, error);
    return findings->host == NULL ? -1 : 0;
}

static void
print_check(const HostCheck *check)
{
    static const char dots[] = "....................";
    const struct outcome *outcome = outcome_of(check);

    output_text(stdout, STYLE_PLAIN, "  %s %s ", check->subject,
                dots + MIN(strlen(check->subject), strlen(dots)));
    output_text(stdout, outcome->style, "%s", outcome->word);
    output_line(stdout, STYLE_PLAIN, " (%s)", check->detail);
    if (!text_empty(check->remedy))
        output_line(stdout, STYLE_BOLD, "      To mend it: %s", check->remedy);
}

static json_t *
check_document(const HostCheck *check)
{
    json_t *document = json_object();

    document_put_text(document, "driver", text_empty(check->driver) ? NULL : check->driver);
    document_put_text(document, "subject", check->subject);
    document_put_text(document, "outcome", outcome_of(check)->name);
    document_put_text(document, "detail", check->detail);
    document_put_text(document, "remedy", text_empty(check->remedy) ? NULL : check->remedy);
    return document;
}

static int
run_check(struct context *context, struct error *error)
{
    struct findings findings = { .gateway = HOST_CHECK__INIT };
    json_auto_t *documents = json_array();
    const char *driver = "";
    size_t failed = 0, warnings = 0;

    if (examine(context, &findings, error) < 0)
        return -1;

    for (size_t i = 0; i <= (findings.host != NULL ? findings.host->n_checks : 0); i++) {
        const HostCheck *check = i == 0 ? &findings.gateway : findings.host->checks[i - 1];

        failed += check->outcome == HOST_CHECK__OUTCOME__FAILED;
        warnings += check->outcome == HOST_CHECK__OUTCOME__WARNING;
        json_array_append_new(documents, check_document(check));
        if (context->format != FORMAT_TABLE)
            continue;

        if (!text_equal(driver, check->driver)) {
            putchar('\n');
            output_line(stdout, STYLE_HEADING, "Driver %s", driver = check->driver);
        }
        print_check(check);
    }

    if (context->format != FORMAT_TABLE) {
        if (document_print(json_incref(documents), context->format, stdout, error) < 0)
            return -1;
    } else if (failed > 0) {
        printf("\n%zu of the checks failed.\n", failed);
    } else {
        puts(warnings > 0 ? "\nAll checks passed, some with a warning." : "\nAll checks passed.");
    }
    return failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static const struct command check_command = {
    .name = "check",
    .summary = "Say what works on the gateway's host, and how to mend what does not",
    .details = "With no gateway running, this checks the drivers that one would start with here,\n"
               "which OPENSHELL_DRIVERS chooses. The status is 1 if a check failed.\n",
    .examples = TEXTS("doctor check", "doctor check --output json"),
    .has_output = true,
    .run = run_check,
};

static const struct command *const commands[] = { &check_command, NULL };

const struct command doctor_command = {
    .name = "doctor",
    .aliases = TEXTS("dr"),
    .summary = "Find out why something does not work",
    .examples = TEXTS("doctor check"),
    .children = commands,
};
