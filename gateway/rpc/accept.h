/* In the gateway, accept4 turns connections away once three quarters of the descriptors are used.
 */
#pragma once

/* Sets aside descriptors, so that a flood of connections cannot take them all. */
void accept_prepare(void);

/* Accepts while there is any descriptor left. For a listener that limits its own connections. */
int accept_from_reserve(int listener);
