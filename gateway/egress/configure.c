#include "gateway/egress/configure.h"

#include "proto/wire.h"

Egress__Configure *
egress_configure(struct sandbox *sandbox, struct arena *arena, UNUSED struct error *error)
{
    Egress__Configure *configure = wire_new(arena, &egress__configure__descriptor);

    configure->policy = sandbox->record->policy;
    return configure;
}
