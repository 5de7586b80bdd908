find_package(OpenSSL 3 REQUIRED)

add_library(certs STATIC
    bundle.c
    certs.c
    credential.c
    identity.c
    issue.c
    link.c
    own.c
    supplied.c
    token.c
)
target_link_libraries(certs PUBLIC base OpenSSL::Crypto)
