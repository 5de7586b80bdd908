#include "gateway/policy/sightings.h"

#include "base/text.h"

struct viewer {
    char *person;
    struct table tokens; /* by the draft's id */
};

static void
viewer_free(struct viewer *viewer)
{
    if (viewer != NULL) {
        table_free(&viewer->tokens, free);
        free(viewer->person);
        free(viewer);
    }
}

/* The person's place, or else the one to give up for them. */
static size_t
place_of(const struct sightings *sightings, const char *person)
{
    size_t i = 0;

    while (i < SIGHTINGS_MAX_PEOPLE - 1 && sightings->viewers[i] != NULL &&
           !text_equal(sightings->viewers[i]->person, person))
        i++;
    return i;
}

const char *
sightings_token(const struct sightings *sightings, const char *person, const char *id)
{
    const struct viewer *viewer = sightings->viewers[place_of(sightings, person)];

    if (viewer == NULL || !text_equal(viewer->person, person))
        return NULL;
    return table_get(&viewer->tokens, id);
}

void
sightings_note(struct sightings *sightings, const char *person, const DraftsRecord *record,
               PolicyChunk *const *shown, size_t count)
{
    struct viewer *viewer = xcalloc(1, sizeof(*viewer));
    size_t place = place_of(sightings, person);

    viewer->person = xstrdup(person);
    for (size_t i = 0; i < record->n_chunks; i++) {
        const char *token = sightings_token(sightings, person, record->chunks[i]->id);

        if (token != NULL)
            free(table_put(&viewer->tokens, record->chunks[i]->id, xstrdup(token)));
    }
    for (size_t i = 0; i < count; i++)
        free(table_put(&viewer->tokens, shown[i]->id, xstrdup(shown[i]->review_token)));

    viewer_free(sightings->viewers[place]);
    for (; place > 0; place--)
        sightings->viewers[place] = sightings->viewers[place - 1];
    sightings->viewers[0] = viewer;
}

void
sightings_free(struct sightings *sightings)
{
    for (size_t i = 0; i < SIGHTINGS_MAX_PEOPLE; i++)
        viewer_free(sightings->viewers[i]);
}
