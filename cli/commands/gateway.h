/* What the `gateway` commands share. */
#pragma once

/* For a gateway that has just been selected, if $OPENSHELL_GATEWAY names another. */
void gateway_warn_if_overridden(const char *name);
