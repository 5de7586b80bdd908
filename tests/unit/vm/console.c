#include "drivers/vm/console.h"

#include "base/buffer.h"
#include "tests/unit/unit.h"

#define QUIET_END "\nnacre-vm: QEMU ended with status 0\n"

TEST(the_deepest_cause_is_named)
{
    static const char *const cases[][2] = {
        { "[ 9.1] Kernel panic - not syncing: Out of memory\r\n[ 9.2] CPU: 0\r\n" QUIET_END,
          "the guest's kernel panicked: Out of memory" },
        { "\r\nnacre-guest: the sandbox's supervisor was killed\r\n" QUIET_END,
          "the sandbox's supervisor was killed" },
        { "qemu-system-x86_64: warning: old\n\nnacre-vm: QEMU was killed by signal 9 (Killed)\n",
          "QEMU was killed by signal 9 (Killed)" },
        { "qemu-system-x86_64: first\nqemu-system-x86_64: last\n" QUIET_END,
          "QEMU ended, saying: last" },
        { "qemu: could not load kernel\n" QUIET_END, "QEMU ended, saying: could not load kernel" },
        { QUIET_END, "the machine stopped without a word: QEMU ended with status 0" },
        { "", "QEMU was killed, and nacre-vm with it" },
    };
    cleanup_arena struct arena arena = { 0 };

    for (size_t i = 0; i < COUNT(cases); i++)
        ASSERT_TEXT(console_cause(&arena, cases[i][0]), cases[i][1]);
}

TEST(whatever_a_guest_writes_the_cause_is_one_short_line_without_controls)
{
    for (int round = 0; round < 200; round++) {
        cleanup_arena struct arena arena = { 0 };
        cleanup_buffer struct buffer console = { 0 };

        buffer_append_text(&console, "nacre-guest: ");
        for (uint64_t left = unit_random(2000); left > 0; left--)
            buffer_append(&console, &(uint8_t){ (uint8_t)(14 + unit_random(242)) }, 1);

        const char *cause = console_cause(&arena, buffer_text(&console));
        CU_ASSERT(strlen(cause) < 600);
        for (const char *next = cause; *next != '\0'; next++)
            CU_ASSERT((uint8_t)*next >= ' ');
    }
}
