/* The launcher's other job: copying what a sandbox has written, for a snapshot or out of one. */
#pragma once

/*
 * Copies whichever of LOCAL_DISK and LOCAL_FILES the folder has to the folder that is stdin. Gives
 * up at SIGTERM, and when the gateway dies. `tree`, unless it is NULL, stands in for LOCAL_FILES.
 */
_Noreturn void copier_run(const char *folder, const char *tree);
