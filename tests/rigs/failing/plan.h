/*
 * Which step is to fail. The other half of this is tests/e2e/harness/failing.py.
 *
 * A gateway maps its plan from the file that $NACRE_TEST_PLAN names, so that the test can change
 * and read it at any time. The launcher and the supervisor get no variables: for them the test
 * writes the plan into a copy of the program, behind a mark.
 */
#pragma once

#include <stdbool.h>

enum step {
    STEP_ALLOCATION,
    STEP_WRITE,
    N_STEPS
};

/* Counts one step. Any thread may call it. */
bool plan_fails(enum step);
