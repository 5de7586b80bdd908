/* The guest's end of the control port. See drivers/vm/layout.h. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Opens the port. From then on SIGIO tells of each request and each hang-up. */
int requests_open(struct error *);

/* Answers all that have come, and returns whether the machine is to go on. */
bool requests_answer(void);

/* Lets the disk be written again, if it is frozen. */
void requests_thaw(void);
