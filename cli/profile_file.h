/* A provider's profile as a file has it, in YAML or JSON. Pure. */
#pragma once

#include "cli/context.h"

#define PROFILE_FILE_MAX_SIZE MIB

/* Reads its shape; the gateway judges its sense. Errors start with "FILE:LINE: PATH: ". */
ProviderProfile *profile_parse(struct arena *, const char *file_name, struct slice text,
                               struct error *);

/* What profile_parse reads back. */
json_t *profile_document(struct context *, const ProviderProfile *, struct error *);

/* A value of an enum as a file spells it, such as source_control. "" for 0 or an unknown one. */
const char *profile_word(struct arena *, const ProtobufCEnumDescriptor *, int value);
