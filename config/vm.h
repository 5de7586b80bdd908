/* The settings of the vm driver. */
#pragma once

enum vm_accelerator {
    VM_AUTO,
    VM_KVM,
    VM_EMULATION,
};

struct vm_config {
    const char *kernel; /* a folder */
    enum vm_accelerator accelerator;
};
