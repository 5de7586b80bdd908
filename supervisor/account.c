#include "supervisor/account.h"

#include "base/number.h"
#include "base/text.h"

#define DEFAULT_NAME "sandbox"
#define DEFAULT_ID 1000
#define NO_ID UINT32_MAX

/* The two files agree on where the name and the id are. */
enum field {
    FIELD_NAME = 0,
    FIELD_ID = 2,
    FIELD_GID = 3,     /* passwd */
    FIELD_MEMBERS = 3, /* group */
    FIELD_HOME = 5,    /* passwd */
};

struct entry {
    struct strings fields;
    uint32_t id;
};

struct database {
    struct entry *entries;
    size_t count;
};

static uint32_t
parse_id(const char *text)
{
    struct error error;
    uint64_t id;

    return number_parse(text, 0, NO_ID - 1, &id, &error) < 0 ? NO_ID : (uint32_t)id;
}

static const char *
field(const struct entry *entry, enum field index)
{
    return entry != NULL && index < entry->fields.count ? entry->fields.items[index] : "";
}

/* Like the C library, passes over lines that make no sense. */
static struct database
parse_database(const char *text, struct arena *arena)
{
    struct strings lines = text_split(arena, text, '\n');
    struct database database = { arena_alloc(arena, lines.count, sizeof(struct entry)), 0 };

    for (size_t i = 0; i < lines.count; i++) {
        struct entry entry = { .fields = text_split(arena, lines.items[i], ':') };

        entry.id = parse_id(field(&entry, FIELD_ID));
        if (entry.id != NO_ID && strchr("#:", lines.items[i][0]) == NULL)
            database.entries[database.count++] = entry;
    }
    return database;
}

static const struct entry *
find_id(const struct database *database, uint32_t id)
{
    for (size_t i = 0; i < database->count; i++) {
        if (database->entries[i].id == id)
            return &database->entries[i];
    }
    return NULL;
}

/* The id that a name or a number stands for, or NO_ID. */
static uint32_t
resolve(const struct database *database, const char *word)
{
    for (size_t i = 0; i < database->count; i++) {
        if (text_equal(field(&database->entries[i], FIELD_NAME), word))
            return database->entries[i].id;
    }
    return text_equal(word, "root") ? 0 : parse_id(word);
}

static uint32_t
first_usable(uint32_t id, uint32_t otherwise)
{
    return id != 0 && id != NO_ID ? id : otherwise;
}

/* Replaces *id with the policy's choice, if it makes one. `sandbox` is whatever `usual` is. */
static int
obey_policy(const struct database *database, const char *kind, const char *word, uint32_t usual,
            uint32_t own, const char *own_reason, uint32_t *id, struct error *error)
{
    if (text_empty(word))
        return 0;

    *id = text_equal(word, DEFAULT_NAME) ? usual : resolve(database, word);
    if (*id == 0)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "process.run_as_%s: \"%s\" is root, which commands never are", kind, word);
    if (*id == NO_ID)
        return error_set(error, ERROR_INVALID_ARGUMENT,
                         "process.run_as_%s: the image has no %s \"%s\"; name one that it has, or "
                         "give a number",
                         kind, kind, word);
    if (own != 0 && *id != own)
        return error_set(error, ERROR_FAILED_PRECONDITION,
                         "process.run_as_%s: commands can run only as %s (%u), not as \"%s\": %s",
                         kind, DEFAULT_NAME, own, word, own_reason);
    return 0;
}

static void
add_memberships(struct account *account, const struct database *groups, struct arena *arena)
{
    for (size_t i = 0; i < groups->count && account->n_groups < ACCOUNT_MAX_GROUPS; i++) {
        const struct entry *group = &groups->entries[i];
        struct strings members = text_split(arena, field(group, FIELD_MEMBERS), ',');

        if (group->id != 0 && strings_contain(&members, account->name))
            account->groups[account->n_groups++] = group->id;
    }
}

int
account_choose(const struct account_request *request, struct arena *arena, struct account *account,
               struct error *error)
{
    struct database users = parse_database(request->passwd_text, arena);
    struct database groups = parse_database(request->group_text, arena);
    struct strings image = text_split(arena, request->image_user, ':');

    uint32_t image_uid = first_usable(image.count > 0 ? resolve(&users, image.items[0]) : 0, 0);
    uint32_t usual_uid = first_usable(resolve(&users, DEFAULT_NAME), DEFAULT_ID);
    uint32_t given_uid = first_usable(request->own_uid, request->former_uid);
    uint32_t uid = first_usable(given_uid, first_usable(image_uid, usual_uid));
    if (obey_policy(&users, "user", request->user, first_usable(given_uid, usual_uid),
                    request->own_uid, request->own_reason, &uid, error) < 0)
        return -1;

    const struct entry *user = find_id(&users, uid);
    uint32_t gid = first_usable(parse_id(field(user, FIELD_GID)), uid);
    uint32_t usual_gid = first_usable(resolve(&groups, DEFAULT_NAME), gid);
    if (uid == image_uid && image.count > 1)
        gid = first_usable(resolve(&groups, image.items[1]), gid);
    uint32_t given_gid =
        first_usable(request->own_gid, uid == request->former_uid ? request->former_gid : 0);
    gid = first_usable(given_gid, gid);
    if (obey_policy(&groups, "group", request->group, first_usable(given_gid, usual_gid),
                    request->own_gid, request->own_reason, &gid, error) < 0)
        return -1;

    *account = (struct account){
        .name = user != NULL ? field(user, FIELD_NAME) : DEFAULT_NAME,
        .home = field(user, FIELD_HOME),
        .uid = uid,
        .gid = gid,
        .user_is_listed = user != NULL,
        .group_is_listed = find_id(&groups, gid) != NULL,
    };

    /* Fixed ids are the host's, where an image's choice of groups must not count. */
    if (request->own_uid == 0)
        add_memberships(account, &groups, arena);
    return 0;
}
