/* One sandbox on the real driver, launcher and supervisor. */
#pragma once

#include <sys/types.h>

#include "drivers/driver.h"

extern struct driver_settings settings;
extern struct driver *driver;
extern struct driver_job job;
extern struct driver_sandbox sandbox;
extern struct error error;

/* Opens the driver in the test's folder and creates the sandbox; deletes it and closes. */
void rig_create(void);
void rig_finish(void);

void rig_open_driver(void);

/* These return "" or the error's message. */
const char *rig_start(void);
const char *rig_join(void);

bool rig_says_hello(void);

/* The path of a file in the sandbox's folder. */
const char *rig_file(const char *name);

pid_t rig_supervisor_pid(void);
bool rig_supervisor_ends(void);
