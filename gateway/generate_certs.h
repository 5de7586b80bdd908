/* `openshell-gateway generate-certs`. */
#pragma once

/* `argv` is what follows the command's name. Returns the exit status. */
int generate_certs(int argc, char *const *argv);
