"""The ways to break a site. Each kills, yields while the load runs on, and then restores."""

import concurrent.futures
import contextlib
import time

from faults import census
from faults.tenant import EVERY_STEP
from harness.gateway import wait_until

# Half of a restart, roughly, in which the gateway adopts its sandboxes.
RECOVERY_SECONDS = 0.08


def excuse(tenants, steps=EVERY_STEP):
    for tenant in tenants:
        tenant.excuses |= steps


def end_a_supervisor(tenants, chance):
    found = census.supervisors(census.processes())
    if not found:
        return False

    victim = chance.choice(list(found))
    for tenant in tenants:
        # A tenant has no id until its create is answered.
        if tenant.id in (found[victim], None):
            excuse([tenant])
            tenant.may_have_ended = True
    return victim.kill()


def end_an_egress(chance):
    found = [each for each in census.processes() if each.name == "nacre-egress" and each.namespace]
    return found and chance.choice(found).kill()


@contextlib.contextmanager
def gateway(site, tenants, _):
    excuse(tenants)
    site.gateway.process.kill()
    try:
        yield
    finally:
        site.gateway.kill()
        site.gateway.start()


@contextlib.contextmanager
def gateway_twice(site, tenants, chance):
    """The second time is while it recovers from the first."""
    with gateway(site, tenants, chance), concurrent.futures.ThreadPoolExecutor(1) as thread:
        yield
        first = site.gateway.process
        first.wait()
        thread.submit(site.gateway.launch)
        wait_until(lambda: site.gateway.process is not first, "it is started")
        time.sleep(chance.uniform(0, RECOVERY_SECONDS))
        site.gateway.process.kill()


@contextlib.contextmanager
def supervisor(_, tenants, chance):
    wait_until(lambda: end_a_supervisor(tenants, chance), "a supervisor runs", 100)
    yield


@contextlib.contextmanager
def gateway_and_supervisor(site, tenants, chance):
    with supervisor(site, tenants, chance), gateway(site, tenants, chance):
        yield


@contextlib.contextmanager
def egress(_, tenants, chance):
    # Nothing on the host tells whose it is.
    excuse(tenants, {"fetch"})
    wait_until(lambda: end_an_egress(chance), "a nacre-egress runs", 100)
    yield


@contextlib.contextmanager
def engine(site, tenants, _):
    for tenant in (each for each in tenants if each.driver == "docker"):
        excuse([tenant])
        tenant.may_have_restarted = True
    site.engine.rig("kill")
    try:
        yield
    finally:
        site.engine.rig("start")


# In each hundred kills. An engine takes seconds to come back.
SHARES = {
    gateway: 34,
    gateway_twice: 8,
    gateway_and_supervisor: 8,
    supervisor: 24,
    egress: 20,
    engine: 6,
}
KINDS = {kind.__name__: kind for kind in SHARES}


def schedule(names, chance):
    """Each kind once, so that a short run has them all, and then by their shares for ever."""
    kinds = [KINDS[name] for name in names]
    yield from chance.sample(kinds, len(kinds))
    while True:
        yield from chance.choices(kinds, [SHARES[kind] for kind in kinds])
