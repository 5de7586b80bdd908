/* Filling the share (layout.h) with what the sandbox's container starts from. */
#pragma once

#include "base/error.h"

int install_share(struct error *);
