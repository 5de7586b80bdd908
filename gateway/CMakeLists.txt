pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)

# Everything but main, so that the unit tests can link it too.
add_library(gateway STATIC
    access/allowance.c
    access/clients.c
    access/gate.c
    access/workspaces.c
    api/clients.c
    api/commit.c
    api/config.c
    api/config_update.c
    api/enrolment.c
    api/exec.c
    api/explain.c
    api/files.c
    api/forward.c
    api/gateway.c
    api/images.c
    api/inference.c
    api/members.c
    api/metadata.c
    api/methods.c
    api/page.c
    api/probe.c
    api/provider_change.c
    api/providers.c
    api/receipts.c
    api/sandbox_create.c
    api/sandbox_providers.c
    api/sandboxes.c
    api/scope.c
    api/ssh_sessions.c
    api/waiter.c
    api/watch.c
    api/workspaces.c
    child.c
    doctor.c
    drain.c
    drivers.c
    egress/authority.c
    egress/configure.c
    egress/decisions.c
    egress/egress.c
    egress/lookups.c
    egress/operator.c
    egress/targets.c
    generate_certs.c
    loop.c
    monitor/monitor.c
    monitor/pages.c
    monitor/tally.c
    peer.c
    policy/change.c
    policy/effective.c
    policy/ledger.c
    provider/draft.c
    provider/endpoints.c
    provider/grant.c
    provider/provider.c
    provider/route.c
    provider/rules.c
    provider/vault.c
    provider/verify.c
    rpc/accept.c
    rpc/call.c
    rpc/caller.c
    rpc/certificates.c
    rpc/linger.c
    rpc/server.c
    rpc/status.c
    sandbox/command.c
    sandbox/describe.c
    sandbox/journal.c
    sandbox/lender.c
    sandbox/lifecycle.c
    sandbox/link.c
    sandbox/recovery.c
    sandbox/sandbox.c
    sandbox/sharing.c
    sandbox/spec.c
    sandbox/steps.c
    sandbox/supervision.c
    store/collection.c
    store/migrations.c
    store/sqlite.c
    store/store.c
    tls.c
    tunnel/session.c
    tunnel/ssh.c
    worker.c
)
target_link_libraries(gateway
    PUBLIC base certs config drivers files http policy proto
    PRIVATE OpenSSL::Crypto PkgConfig::GRPC PkgConfig::SQLITE PkgConfig::UV Threads::Threads)

add_executable(openshell-gateway main.c)
target_link_libraries(openshell-gateway PRIVATE gateway)
