/* What each kind of text in a policy may be. An error says what is wrong, but not where. */
#pragma once

#include "base/error.h"

#define VALUE_MAX_LENGTH 4096
#define VALUE_MAX_PATTERN_LENGTH 1024

/* Holds for every key and value. */
int value_check_text(const char *, struct error *);

int value_check_read_only_path(const char *, struct error *);
int value_check_read_write_path(const char *, struct error *);
int value_check_compatibility(const char *, struct error *);
int value_check_identity(const char *, struct error *);
int value_check_host(const char *, struct error *);
int value_check_protocol(const char *, struct error *);
int value_check_allowed_range(const char *, struct error *);
int value_check_method(const char *, struct error *);
int value_check_operation_type(const char *, struct error *);
int value_check_persisted_queries(const char *, struct error *);
int value_check_revision(const char *, struct error *);
int value_check_pattern(const char *, struct error *);
int value_check_path_pattern(const char *, struct error *);
int value_check_endpoint_path(const char *, struct error *);
int value_check_binary(const char *, struct error *);
int value_check_signing(const char *, struct error *);
int value_check_signing_name(const char *, struct error *);
