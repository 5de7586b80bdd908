/*
 * A connect(2) that the commands' filter has stopped. Its thread waits until it is answered.
 *
 * What is read from a caller may be changed by its other threads at any time. That gains them
 * nothing: a call that goes on finds no route, and one that is carried out is judged by our copy.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct call {
    int listener; /* the filter's */
    uint64_t id;
    pid_t thread;
    int fd; /* the socket's number in the caller */

    /* AF_UNSPEC unless it is a whole IPv4 or IPv6 address, which the caller lets us read. */
    sa_family_t family;
    struct in6_addr address; /* IPv4 in its mapped form */
    uint16_t port;
};

/* Asks the kernel to switch straight between a caller and us, if it knows how. */
void call_prepare_listener(int listener);

/* The listener must be readable. False if the caller has gone since. */
bool call_receive(int listener, struct call *);

/* If so, its thread has been the same, with the same program, ever since the call was made. */
bool call_is_waiting(const struct call *);

/* Whether its descriptor is a TCP socket of the address's family. */
bool call_is_tcp(const struct call *);

/* The caller's own socket, or -1. A container's filter may forbid this. */
int call_borrow_socket(const struct call *, pid_t process);

/* Puts a socket in the place of the caller's, with the same flags. -1 leaves errno. */
int call_replace_socket(const struct call *, int fd);

/* These answer it: the kernel is to do the work, or it returns 0 or fails with that errno. */
void call_continue(const struct call *);
void call_finish(const struct call *, int error_number);
