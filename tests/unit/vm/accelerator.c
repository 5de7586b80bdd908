#include "drivers/vm/accelerator.h"

#include "tests/unit/unit.h"

struct host {
    enum error_code fault; /* of a guest under KVM */
    int trials;
};

static int
try_kvm(void *context, struct error *error)
{
    struct host *host = context;

    host->trials++;
    return host->fault == ERROR_NONE ? 0 : error_set(error, host->fault, "the guest is silent");
}

static struct accelerator
wanting(enum vm_accelerator wanted, struct host *host)
{
    return (struct accelerator){
        .wanted = wanted,
        .try_kvm = try_kvm,
        .context = host,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
}

TEST(a_kvm_that_boots_a_guest_is_used_and_tried_once)
{
    for (enum vm_accelerator wanted = VM_AUTO; wanted <= VM_KVM; wanted++) {
        struct host host = { 0 };
        struct accelerator accelerator = wanting(wanted, &host);
        struct error error;

        CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), VM_KVM);
        CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), VM_KVM);
        CU_ASSERT_EQUAL(host.trials, 1);
    }
}

TEST(a_kvm_whose_guest_hangs_gives_way_to_emulation_with_the_reason)
{
    struct host host = { .fault = ERROR_DEADLINE_EXCEEDED };
    struct accelerator accelerator = wanting(VM_AUTO, &host);
    struct error error;

    for (int i = 0; i < 2; i++) {
        CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), VM_EMULATION);
        ASSERT_TEXT(error.message, "guests are emulated, which is slow and isolates them less: "
                                   "the guest is silent");
    }
    CU_ASSERT_EQUAL(host.trials, 1);
}

TEST(whoever_wants_only_kvm_is_refused_until_it_works)
{
    struct host host = { .fault = ERROR_NOT_FOUND };
    struct accelerator accelerator = wanting(VM_KVM, &host);
    struct error error;

    CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), -1);
    CU_ASSERT_EQUAL(error.code, ERROR_FAILED_PRECONDITION);
    ASSERT_CONTAINS(error.message, "does not work here: the guest is silent");

    host.fault = ERROR_NONE;
    CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), VM_KVM);
}

TEST(whoever_wants_emulation_never_touches_kvm)
{
    struct host host = { 0 };
    struct accelerator accelerator = wanting(VM_EMULATION, &host);
    struct error error;

    CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), VM_EMULATION);
    CU_ASSERT_EQUAL(host.trials, 0);
}

TEST(a_cancelled_trial_decides_nothing)
{
    struct host host = { .fault = ERROR_CANCELLED };
    struct accelerator accelerator = wanting(VM_AUTO, &host);
    struct error error;

    CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), -1);
    host.fault = ERROR_NONE;
    CU_ASSERT_EQUAL(accelerator_choose(&accelerator, &error), VM_KVM);
}
