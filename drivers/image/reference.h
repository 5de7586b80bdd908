/* The names of images: [REGISTRY[:PORT]/]PATH[:TAG][@DIGEST], read as Docker reads them. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

#define REFERENCE_DOCKER_HUB "docker.io"
#define REFERENCE_MAX_NAME 255
#define REFERENCE_MAX_TAG 128

/* Every part is safe in a URL as it stands. The examples are for "python". */
struct reference {
    const char *registry;   /* docker.io; in lower case, with its port if it has one */
    const char *repository; /* library/python */
    const char *tag;        /* latest; NULL if there is only a digest */
    const char *digest;     /* NULL; or sha256:..., which then decides whatever the tag says */
    const char *full;       /* docker.io/library/python:latest */
};

/* Fails with INVALID_ARGUMENT. */
int reference_parse(struct reference *, struct arena *, const char *text, struct error *);

/* Whether the text is sha256: or sha512: with as many lower-case hex digits as it should have. */
bool reference_is_digest(const char *text);

/* A registry's name in lower case, and "docker.io" for all of Docker Hub's. */
const char *reference_normal_registry(struct arena *, const char *registry);

/* The host that serves the registry's API, which for Docker Hub is not its name. */
const char *reference_api_host(const struct reference *);
