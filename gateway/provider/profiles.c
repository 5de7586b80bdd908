#include "gateway/provider/profiles.h"

#include "base/text.h"
#include "config/provider_types.h"
#include "gateway/provider/provider.h"
#include "gateway/provider/rules.h"

static loop_callback *report_news;

static void
changed(UNUSED const char *scope, UNUSED const char *id, UNUSED const void *before,
        UNUSED const void *after)
{
    store_after_news(report_news);
}

static struct collection profiles = {
    .kind = "provider-profile",
    .type = &profile_record__descriptor,
    .changed = changed,
};

int
profiles_load(loop_callback *news, struct error *error)
{
    report_news = news;
    return collection_load(&profiles, error);
}

size_t
profiles_count(void)
{
    return collection_size(&profiles);
}

static ProviderProfile *
unpack(const ProfileRecord *record, struct arena *arena)
{
    struct error error;

    if (record == NULL)
        return NULL;
    return wire_unpack(&provider_profile__descriptor,
                       (struct slice){ record->profile.data, record->profile.len }, arena, &error);
}

ProviderProfile *
profile_stored(const char *scope, const char *id, struct arena *arena)
{
    return unpack(collection_get(&profiles, scope, id), arena);
}

/* A type's variables may be separate secrets, so each is a credential, and none is required. */
static void
describe_variables(const struct provider_type *type, ProviderProfile *profile, struct arena *arena)
{
    struct strings names = { 0 };

    profile->credentials = arena_alloc(arena, COUNT(type->variables), sizeof(void *));
    for (const char *const *variable = type->variables; *variable != NULL; variable++) {
        ProviderProfileCredential *credential =
            wire_new(arena, &provider_profile_credential__descriptor);

        credential->name = *variable;
        credential->env_vars = arena_copy(arena, variable, sizeof(*variable));
        credential->n_env_vars = 1;
        profile->credentials[profile->n_credentials++] = credential;
        strings_add(&names, arena, *variable);
    }

    profile->discovery = wire_new(arena, &provider_profile_discovery__descriptor);
    profile->discovery->credentials = names.items;
    profile->discovery->n_credentials = names.count;
}

static ProviderProfile *
describe_type(const struct provider_type *type, struct arena *arena)
{
    ProviderProfile *profile = wire_new(arena, &provider_profile__descriptor);
    const NetworkPolicyRule *rule = rules_of_type(type, type->endpoints, arena);

    profile->id = profile->display_name = type->name;
    profile->source = "builtin";
    profile->category = type->category;
    profile->inference_capable = type->api != PROVIDER_API_NONE;
    profile->endpoints = rule->endpoints;
    profile->n_endpoints = rule->n_endpoints;
    profile->binaries = rule->binaries;
    profile->n_binaries = rule->n_binaries;
    describe_variables(type, profile, arena);
    return profile;
}

ProviderProfile *
profile_find(const char *scope, const char *id, struct arena *arena)
{
    struct error unknown;
    const struct provider_type *type = provider_type_find(id, &unknown);
    ProviderProfile *own = profile_stored(scope, id, arena);

    if (type != NULL)
        return describe_type(type, arena);
    return own != NULL ? own : profile_stored("", id, arena);
}

void
profiles_visit(const char *scope, struct arena *arena, profile_visitor *visit, void *context)
{
    struct records records = collection_list(&profiles, NULL, NULL, arena);

    for (size_t i = 0; i < n_provider_types; i++)
        visit(context, describe_type(&provider_types[i], arena), i + 1);

    for (size_t i = 0; i < records.count; i++) {
        const ProfileRecord *record = records.items[i];
        const void *own = collection_get(&profiles, scope, record->id);
        ProviderProfile *profile;

        if (record == (own != NULL ? own : collection_get(&profiles, "", record->id)) &&
            (profile = unpack(record, arena)) != NULL)
            visit(context, profile, n_provider_types + record->serial);
    }
}

/* What the seal covers. */
static struct slice
context_of(const char *scope, const char *id, ProtobufCBinaryData profile, struct arena *arena)
{
    cleanup_buffer struct buffer bytes = { 0 };

    buffer_printf(&bytes, "profile %s/%s\n", scope, id);
    buffer_append(&bytes, profile.data, profile.len);
    return (struct slice){ arena_copy(arena, bytes.data, bytes.size), bytes.size };
}

int
profile_of(const Provider *provider, struct arena *arena, const ProviderProfile **profile,
           struct error *error)
{
    const char *scope = provider->profile_workspace, *id = provider->type;
    const ProfileRecord *record = collection_get(&profiles, scope, id);
    const struct vault *vault;
    struct slice nothing;

    *profile = NULL;
    if (provider_type_find(id, error) != NULL)
        return 0;
    if (record == NULL)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "the provider profile \"%s\" is gone; import it again", id);
    if ((vault = providers_vault(error)) == NULL)
        return -1;

    if (!vault_unseal(vault, (struct slice){ record->seal.data, record->seal.len },
                      context_of(scope, id, record->profile, arena), arena, &nothing) ||
        (*profile = unpack(record, arena)) == NULL)
        return error_set(error, ERROR_DATA_LOSS,
                         "the provider profile \"%s\" has been altered, or was stored with another "
                         "key; check it, and store it with `openshell provider profile update`",
                         id);
    return 0;
}

void
profile_put(struct transaction *transaction, const char *scope, ProviderProfile *profile)
{
    cleanup_arena struct arena arena = { 0 };
    const ProfileRecord *old = collection_get(&profiles, scope, profile->id);
    const ProviderProfile *before = unpack(old, &arena);
    ProfileRecord record = PROFILE_RECORD__INIT;
    struct error error;

    profile->source = "user";
    profile->scope = text_empty(scope) ? "platform" : "workspace";
    profile->resource_version = before == NULL ? 1 : before->resource_version + 1;

    struct slice bytes = wire_pack(profile, &arena);
    record.id = profile->id;
    record.serial = old != NULL ? old->serial : collection_next_serial(&profiles);
    record.profile = (ProtobufCBinaryData){ bytes.size, (uint8_t *)bytes.data };

    struct slice seal = vault_seal(providers_vault(&error), (struct slice){ bytes.data, 0 },
                                   context_of(scope, profile->id, record.profile, &arena), &arena);
    record.seal = (ProtobufCBinaryData){ seal.size, (uint8_t *)seal.data };
    transaction_put(transaction, &profiles, scope, profile->id, &record);
}

void
profile_remove(struct transaction *transaction, const char *scope, const char *id)
{
    transaction_remove(transaction, &profiles, scope, id);
}

void
profiles_remove_all(struct transaction *transaction, const char *workspace)
{
    cleanup_arena struct arena arena = { 0 };
    struct records records = collection_list(&profiles, workspace, NULL, &arena);

    for (size_t i = 0; i < records.count; i++)
        profile_remove(transaction, workspace,
                       arena_strdup(&arena, ((const ProfileRecord *)records.items[i])->id));
}
