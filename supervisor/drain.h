/*
 * Output that nobody wants any more. A process left in the background keeps its command's streams,
 * and would block once they fill or die of SIGPIPE once they close.
 */
#pragma once

/* Takes a descriptor that does not block, or -1, and discards what comes until no writer is left.
 */
void drain(int fd);
