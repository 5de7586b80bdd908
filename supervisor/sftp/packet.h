/*
 * The packets of SFTP version 3 (draft-ietf-secsh-filexfer-02), with OpenSSH's extensions. Pure.
 * On the wire each comes after its size, in four bytes.
 */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/buffer.h"

#define SFTP_MAX_PACKET (256 * KIB)
#define SFTP_MAX_DATA (SFTP_MAX_PACKET - KIB)

enum {
    SFTP_HAS_SIZE = 1,
    SFTP_HAS_OWNER = 2,
    SFTP_HAS_MODE = 4,
    SFTP_HAS_TIMES = 8,
};

struct sftp_attributes {
    uint32_t present;
    uint64_t size;
    uint32_t user, group;
    uint32_t mode;
    uint32_t accessed, modified;
};

/* What the fields of any request may be. Each has a letter, for sftp_parse. */
struct sftp_request {
    uint32_t id;
    const char *path;                  /* p */
    const char *second_path;           /* q */
    uint32_t handle;                   /* h; UINT32_MAX if it cannot be one of ours */
    uint32_t number;                   /* n: flags, or a length */
    uint64_t offset;                   /* o */
    struct slice data;                 /* d; points into the packet */
    struct sftp_attributes attributes; /* a */
};

/* Takes from the front of `rest`. Past its end these give zeros, and set `failed`. */
struct sftp_reader {
    struct slice rest;
    bool failed;
};

uint64_t sftp_take_number(struct sftp_reader *, size_t size);

/* Text with a NUL in it fails too. */
const char *sftp_take_text(struct sftp_reader *, struct arena *);

/* Takes the fields that `letters` names, in that order. Returns whether all has gone well. */
bool sftp_parse(struct sftp_reader *, const char *letters, struct sftp_request *, struct arena *);

void sftp_put_number(struct buffer *, uint64_t value, size_t size);
void sftp_put_text(struct buffer *, const char *text);
void sftp_put_attributes(struct buffer *, const struct stat *);

/* Writes a number of four bytes over those at `position`. */
void sftp_set_number(struct buffer *, size_t position, size_t value);
