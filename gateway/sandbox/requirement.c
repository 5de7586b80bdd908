#include "gateway/sandbox/requirement.h"

#include "base/path.h"
#include "base/text.h"
#include "gateway/sandbox/spec.h"
#include "policy/command_pattern.h"
#include "policy/policy.h"
#include "proto/annotations.h"
#include "proto/map.h"

static int
read_patterns(const char *text, SandboxTerms *terms, struct arena *arena, struct error *error)
{
    struct strings lines = text_split(arena, text_unmarked(text), '\n');
    struct strings patterns = { 0 };

    for (size_t i = 0; i < lines.count; i++) {
        if (!text_empty(lines.items[i]))
            strings_add(&patterns, arena, lines.items[i]);
    }
    if (command_patterns_check(patterns.items, patterns.count, error) < 0)
        return error_invalid(error, "annotations", ANNOTATION_AUTO_APPROVE ": %s", error->message);

    terms->auto_approve = patterns.items;
    terms->n_auto_approve = patterns.count;
    return 0;
}

static int
read_approval(const CreateSandboxRequest *request, SandboxTerms *terms, struct arena *arena,
              struct error *error)
{
    const char *required = MAP_GET(request, annotations, ANNOTATION_REQUIRE_APPROVAL);
    const char *patterns = MAP_GET(request, annotations, ANNOTATION_AUTO_APPROVE);

    if (required != NULL && !text_equal(required, "true") && !text_equal(required, "false"))
        return error_invalid(error, "annotations", "%s: \"%.64s\" is not one of: true, false",
                             ANNOTATION_REQUIRE_APPROVAL, required);
    if (required != NULL)
        terms->require_approval = text_equal(required, "true");

    if (!terms->require_approval &&
        (patterns != NULL || MAP_GET(request, annotations, ANNOTATION_APPROVAL_TIMEOUT) != NULL))
        return error_invalid(error, "annotations", "%s needs %s (--require-approval)",
                             patterns ? ANNOTATION_AUTO_APPROVE : ANNOTATION_APPROVAL_TIMEOUT,
                             ANNOTATION_REQUIRE_APPROVAL);
    return patterns == NULL ? 0 : read_patterns(patterns, terms, arena, error);
}

static bool
loosens(const SandboxTerms *before, const SandboxTerms *after)
{
    const struct strings freed = { .items = before->auto_approve, .count = before->n_auto_approve };

    for (size_t i = 0; i < after->n_auto_approve; i++) {
        if (!strings_contain(&freed, after->auto_approve[i]))
            return true;
    }
    return !after->require_approval;
}

static bool
writes_more_than_usual(const SandboxPolicy *policy, struct arena *arena)
{
    const FilesystemPolicy *usual = policy_default(arena)->filesystem;
    const struct strings folders = { .items = usual->read_write, .count = usual->n_read_write };
    const FilesystemPolicy *files = policy_filesystem(arena, policy);

    for (size_t i = 0; i < files->n_read_write; i++) {
        const char *path = path_tidy(arena, files->read_write[i]);

        if (path == NULL || !path_is_within_any(path, &folders))
            return true;
    }
    return false;
}

/* Whoever wrote the patterns did not know what `ls` would be with these files or variables. */
static void
distrust_choices(const CreateSandboxRequest *request, const SandboxRecord *record,
                 SandboxTerms *terms, struct arena *arena)
{
    const SandboxSpec *spec = request->spec;
    bool was_held = record->terms != NULL && record->terms->require_approval;
    bool has_image = spec->template_ != NULL && !text_empty(spec->template_->image);
    bool has_own_files = text_empty(record->snapshot) ? has_image : !was_held;
    bool has_own_variables = !record->is_fork && spec_environment(spec, arena).count > 0;

    if (has_own_files || (spec->policy != NULL && writes_more_than_usual(spec->policy, arena)))
        terms->skips_login = true;
    if (terms->skips_login || has_own_variables ||
        !text_empty(MAP_GET(request, annotations, ANNOTATION_MOUNTS)))
        terms->n_auto_approve = 0;
}

int
requirement_settle(const CreateSandboxRequest *request, const SandboxRecord *record, bool is_admin,
                   SandboxTerms *terms, struct arena *arena, struct error *error)
{
    const SandboxTerms before = *terms;

    if (read_approval(request, terms, arena, error) < 0)
        return -1;
    if (is_admin || !before.require_approval)
        return 0;

    if (loosens(&before, terms))
        return error_set(error, ERROR_PERMISSION_DENIED,
                         "this sandbox must require approval; to turn that off or to add a pattern "
                         "takes the admin role");
    distrust_choices(request, record, terms, arena);
    return 0;
}
