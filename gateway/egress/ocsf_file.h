/*
 * The files of OCSF records: one for each day, in the state folder, where no command can alter
 * them. A worker writes them, so the last few lines may be lost when the gateway ends.
 */
#pragma once

/* The text stays valid. */
void ocsf_file_configure(const char *state_folder);

/* The line has no newline. */
void ocsf_file_add(const char *line);
