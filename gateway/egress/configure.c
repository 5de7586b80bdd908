#include "gateway/egress/configure.h"

#include "gateway/policy/effective.h"
#include "gateway/provider/grant.h"
#include "proto/wire.h"

Egress__Configure *
egress_configure(struct sandbox *sandbox, struct arena *arena, UNUSED struct error *error)
{
    Egress__Configure *configure = wire_new(arena, &egress__configure__descriptor);

    configure->policy = effective_policy(sandbox, arena);
    grant_add_secrets(sandbox, configure, arena);
    return configure;
}
