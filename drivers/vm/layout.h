/* What the driver, nacre-vm and nacre-guest agree on. */
#pragma once

#include <stdint.h>

#include "base/macros.h"

#define VM_QEMU "qemu-system-x86_64"
#define VM_KVM_DEVICE "/dev/kvm"

/* In the kernel's folder. */
#define VM_KERNEL "vmlinux"
#define VM_MODULES "modules" /* loaded in the order of their names */

/*
 * In a sandbox's folder, beside LOCAL_DISK and LOCAL_PROCESS, which is QEMU's. Whoever starts or
 * stops the sandbox holds flock(2) on the folder.
 */
#define VM_LINK "link.sock"
#define VM_CONTROL "control.sock"
#define VM_CONSOLE "console.log" /* locked until its last line is written */
#define VM_MAX_CONSOLE (128 * KIB)

/* How the lines begin in which the two programs tell the console why the machine ended. */
#define VM_KEEPER_SAYS "nacre-vm: "
#define VM_GUEST_SAYS "nacre-guest: "

/* The guest's first file system has these, and VM_MODULES. */
#define GUEST_INIT "init"
#define GUEST_LAUNCHER "nacre-launcher"
#define GUEST_SUPERVISOR "nacre-supervisor"
#define GUEST_SEED "seed"
#define GUEST_SEED_SIZE 64

/* The virtio-serial ports behind the two sockets. */
#define GUEST_LINK_PORT "1"
#define GUEST_CONTROL_PORT "2"

enum control_action {
    CONTROL_GREET,  /* answered once the supervisor listens */
    CONTROL_FREEZE, /* the disk is whole and still until the next request or the hang-up */
    CONTROL_STOP,   /* answered by the machine's end */
    CONTROL_THAW,   /* refused if the disk was no longer frozen */
};

/* The port outlives a connection, so an answer names its request. Both ends are x86-64. */
struct control_request {
    uint64_t serial;
    uint64_t action;
    int64_t wall_ms; /* the guest sets its clock by it */
};

struct control_answer {
    uint64_t serial;
    uint64_t number; /* an errno, or 0 */
};
