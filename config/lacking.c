#include "config/lacking.h"

#include "base/text.h"

struct lacking {
    const char *flag;     /* or NULL */
    const char *variable; /* or NULL */

    const char *reason;
    const char *usual; /* the value that asks for what Nacre does anyway, or NULL */
    bool is_switch;

    /* In place of a reason: the flag that it stands for, and that flag's own variable. */
    const char *setting;
    const char *setting_variable;
};

static const struct lacking rows[] = {
    /* clang-format off */
    { "driver", .setting = "drivers", "OPENSHELL_DRIVERS" },
    { "compute-driver", "OPENSHELL_COMPUTE_DRIVER", .setting = "drivers", "OPENSHELL_DRIVERS" },
    { NULL, "OPENSHELL_K8S_WORKSPACE_DEFAULT_STORAGE_SIZE",
      .setting = "pod-volume-size", "OPENSHELL_POD_VOLUME_SIZE" },
    { NULL, "OPENSHELL_K8S_WORKSPACE_STORAGE_CLASS",
      .setting = "pod-storage-class", "OPENSHELL_POD_STORAGE_CLASS" },

    { "disable-tls", "OPENSHELL_DISABLE_TLS", LACKING_PLAIN_TEXT, "false", .is_switch = true },
    { "enable-mtls-auth", "OPENSHELL_ENABLE_MTLS_AUTH", LACKING_ANONYMITY, .usual = "true" },
    { "enable-operator-auth", "OPENSHELL_ENABLE_OPERATOR_AUTH", LACKING_OPERATORS,
      .usual = "false" },
    { NULL, "OPENSHELL_PROVIDER_SPIFFE_WORKLOAD_API_SOCKET", .reason = LACKING_SPIFFE },
    /* clang-format on */
};

const struct flag *
lacking_flags(struct arena *arena)
{
    struct flag *flags = arena_alloc(arena, COUNT(rows) + 1, sizeof(*flags));
    size_t count = 0;

    for (const struct lacking *row = rows; row < rows + COUNT(rows); row++) {
        if (row->flag != NULL)
            flags[count++] = (struct flag){ row->flag, .value = row->is_switch ? NULL : "VALUE" };
    }
    return flags;
}

static int
apply_row(const struct lacking *row, struct options *options, struct arena *arena,
          struct error *error)
{
    const char *given = row->flag == NULL ? NULL : options_get(options, row->flag);
    const char *value = given != NULL || row->variable == NULL ? given : getenv(row->variable);

    if (given == NULL && text_empty(value))
        return 0;

    if (row->setting != NULL) {
        bool is_beaten = options_has(options, row->setting) ||
                         (given == NULL && !text_empty(getenv(row->setting_variable)));

        if (!is_beaten) {
            strings_add(&options->names, arena, row->setting);
            strings_add(&options->values, arena, value);
        }
        return 0;
    }

    if (row->usual != NULL && text_equal(value, row->usual))
        return 0;
    return error_set(error, ERROR_UNIMPLEMENTED, "%s%s is refused: %s", given != NULL ? "--" : "",
                     given != NULL ? row->flag : row->variable, row->reason);
}

int
lacking_apply(struct options *options, struct arena *arena, struct error *error)
{
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (apply_row(&rows[i], options, arena, error) < 0)
            return -1;
    }
    return 0;
}

bool
lacking_knows(const char *variable)
{
    for (size_t i = 0; i < COUNT(rows); i++) {
        if (rows[i].variable != NULL && text_equal(rows[i].variable, variable))
            return true;
    }
    return false;
}
