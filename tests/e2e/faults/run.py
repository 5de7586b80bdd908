"""Rounds of load, a kill and the checks."""

import collections
import concurrent.futures
import contextlib
import random
import threading
import time

from faults import census, kills, losses
from faults.leaks import Leaks
from faults.tenant import ABSENT, PATIENCE, Tenant
from harness.gateway import wait_until

TENANTS = {"local": 3, "docker": 1}

# The load runs on for up to this long before a kill, and after it, to meet what it has left.
JITTER_SECONDS = 0.03


class Run:
    """The seed settles the kills, their delays and each tenant's dice, but not how they overlap."""

    def __init__(self, site, drivers, seed, kill_names):
        self.site, self.seed = site, seed
        self.tenants = [
            Tenant(site.gateway, f"{driver}{number}", driver)
            for driver in drivers
            for number in range(TENANTS[driver])
        ]
        self.schedule = kills.schedule(kill_names, random.Random(seed))
        self.kills, self.seconds = collections.Counter(), collections.Counter()

        # By then the gateway has opened all that it keeps open.
        for tenant in {each.driver: each for each in self.tenants}.values():
            tenant.create(None)
            tenant.delete(None)
        self.leaks = Leaks(site)

    @contextlib.contextmanager
    def load(self, seed):
        is_over = threading.Event()
        with concurrent.futures.ThreadPoolExecutor(len(self.tenants)) as threads:
            work = [
                threads.submit(each.work, random.Random(f"{seed} {each.name}"), is_over.is_set)
                for each in self.tenants
            ]
            try:
                yield
            finally:
                is_over.set()
                for each in work:
                    each.result()

    def n_answered(self):
        return sum(each.n_answered for each in self.tenants)

    def round(self, most_steps):
        kill, number = next(self.schedule), self.kills.total() + 1
        chance, began = random.Random(f"{self.seed} {number}"), time.monotonic()
        goal = self.n_answered() + chance.randint(0, most_steps)

        try:
            with contextlib.ExitStack() as restoring, self.load(f"{self.seed} {number}"):
                wait_until(lambda: self.n_answered() >= goal, "the load has run", PATIENCE)
                time.sleep(chance.uniform(0, JITTER_SECONDS))
                restoring.enter_context(kill(self.site, self.tenants, chance))
                time.sleep(chance.uniform(0, JITTER_SECONDS))
            self.check()
        except Exception as error:
            error.add_note(f"In round {number} of seed {self.seed}, which kills: {kill.__name__}")
            error.add_note(f"The end of the gateway's log:\n{self.site.gateway.log[-3000:]}")
            raise

        self.kills[kill.__name__] += 1
        self.seconds[kill.__name__] += time.monotonic() - began

    def check(self):
        losses.check(self.site.gateway, self.tenants)
        losses.eventually(self.leaks.check, self.tenants)
        for tenant in self.tenants:
            tenant.excuses.clear()
            tenant.may_have_ended = tenant.may_have_restarted = False

    def clear(self):
        """Deletes every sandbox, and returns the figures of the gateway at rest."""
        for tenant in self.tenants:
            if tenant.state.value != ABSENT:
                tenant.delete(None)
        self.check()

        pid = self.site.gateway.process.pid
        return {
            "descriptors": len(census.descriptors(pid)),
            "mounts": len(census.mounts(pid)),
            "heap, KiB": int(self.site.metric("nacre_heap_bytes")) // 1024,
            "resident, KiB": census.memory(pid) // 1024,
        }
