pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
find_package(OpenSSL 3 REQUIRED)

# What nacre-ingress shares.
add_library(egress_streams STATIC net/loop.c net/stream.c net/traffic.c net/tunnel.c net/uplink.c)
target_link_libraries(egress_streams PUBLIC base policy proto OpenSSL::SSL
                                     PRIVATE nudge PkgConfig::UV)

add_library(egress STATIC
    back_http1.c
    back_http2.c
    confine.c
    dial.c
    exchange.c
    front_http1.c
    front_http2.c
    gateway.c
    http2.c
    messages.c
    net/authority.c
    net/proxy.c
    net/tls.c
    rules/inference.c
    rules/judge.c
    rules/ruling.c
    rules/secrets.c
    rules/settings.c
    rules/signing.c
    rules/sigv4.c
    session/ending.c
    session/opening.c
    session/session.c
    upstream.c
)
target_link_libraries(egress
    PUBLIC base certs confine egress_streams http policy proto OpenSSL::SSL PkgConfig::JANSSON
    PRIVATE PkgConfig::NGHTTP2)

add_executable(nacre-egress main.c)
target_link_libraries(nacre-egress PRIVATE egress)
