#include "drivers/vm/keeper/qemu.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "drivers/vm/layout.h"

#define COMMON_FLAGS                                                                    \
    "-nodefaults -no-user-config -display none -no-reboot -serial stdio "               \
    "-machine microvm,acpi=on,rtc=on "                                                  \
    "-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny " \
    "-device virtio-serial-device,max_ports=3"
#define KVM_FLAGS "-accel kvm -cpu host,-vmx,-svm"

/* x86-64-v2, which today's images take for granted. More would be slower to emulate. */
#define EMULATION_FLAGS "-accel tcg,tb-size=128 -cpu qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"

/* With -no-reboot, a panic ends QEMU. */
#define KERNEL_ARGUMENTS "console=ttyS0 quiet panic=-1 reboot=t"

/* No sandbox can use tracing or the other security modules, and each adds to the boot. */
#define SHORTCUTS                                                                                 \
    "cryptomgr.notests lsm=landlock,yama initcall_blacklist=trace_eval_init,tracer_init_tracefs," \
    "ftrace_check_for_weak_functions,jent_mod_init"

#define CALIBRATION_NS 5000000
#define MAX_READING_NS 2000

static int64_t
nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Reads both clocks at one moment, and again if something came between the two. */
static int64_t
read_clocks(uint64_t *ticks)
{
    for (int64_t allowed = MAX_READING_NS;; allowed += MAX_READING_NS) {
        int64_t before = nanoseconds();

#ifdef __x86_64__
        *ticks = __builtin_ia32_rdtsc();
#else
        *ticks = (uint64_t)before;
#endif
        if (nanoseconds() - before <= allowed)
            return before;
    }
}

/* An emulated guest gets the host's time stamp counter, and hangs if left to find its rate. */
static uint64_t
counter_khz(void)
{
    uint64_t first, last;
    int64_t start = read_clocks(&first);

    nanosleep(&(struct timespec){ .tv_nsec = CALIBRATION_NS }, NULL);
    int64_t end = read_clocks(&last);
    return (last - first) * 1000000 / (uint64_t)(end - start);
}

static const char *
kernel_arguments(const struct qemu_plan *plan, struct arena *arena)
{
    if (plan->uses_kvm)
        return arena_printf(arena, KERNEL_ARGUMENTS " " SHORTCUTS " %s", plan->arguments);
    return arena_printf(arena,
                        KERNEL_ARGUMENTS " tsc=reliable tsc_early_khz=%" PRIu64 " " SHORTCUTS " %s",
                        counter_khz(), plan->arguments);
}

static void
add_words(struct strings *command, struct arena *arena, const char *text)
{
    struct strings words = text_split(arena, text, ' ');

    for (size_t i = 0; i < words.count; i++)
        strings_add(command, arena, words.items[i]);
}

static void
add_port(struct strings *command, struct arena *arena, const char *number, int listener)
{
    add_words(command, arena,
              arena_printf(arena,
                           "-chardev socket,id=port%s,fd=%d,server=on,wait=off "
                           "-device virtserialport,chardev=port%s,nr=%s",
                           number, listener, number, number));
}

/* Without werror=report, a full disk on the host would pause the machine for ever. */
static void
add_disk(struct strings *command, struct arena *arena, int fd, const char *access)
{
    add_words(command, arena,
              arena_printf(arena,
                           "-add-fd fd=%d,set=%d -blockdev "
                           "driver=file,node-name=disk%d,filename=/dev/fdset/%d,locking=off,%s "
                           "-device virtio-blk-device,drive=disk%d,werror=report",
                           fd, fd, fd, fd, access, fd));
}

struct strings
qemu_command(const struct qemu_plan *plan, struct arena *arena)
{
    struct strings command = { 0 };

    strings_add(&command, arena, plan->program);
    add_words(&command, arena, COMMON_FLAGS);
    add_words(&command, arena, plan->uses_kvm ? KVM_FLAGS : EMULATION_FLAGS);
    add_words(&command, arena,
              arena_printf(arena, "-smp %s -m %s -kernel /proc/self/fd/%d -initrd /proc/self/fd/%d",
                           plan->processors, plan->memory_mib, plan->kernel, plan->initrd));

    add_port(&command, arena, GUEST_LINK_PORT, plan->link);
    add_port(&command, arena, GUEST_CONTROL_PORT, plan->control);
    if (plan->image >= 0) {
        add_disk(&command, arena, plan->image, "read-only=on");
        add_disk(&command, arena, plan->disk, "discard=unmap");
    }

    strings_add(&command, arena, "-append");
    strings_add(&command, arena, kernel_arguments(plan, arena));
    return command;
}
