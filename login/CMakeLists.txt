find_package(OpenSSL 3 REQUIRED)

add_library(login STATIC
    form.c
    grants.c
    redirect.c
)
target_link_libraries(login PUBLIC base config http oidc PRIVATE OpenSSL::Crypto)

add_executable(nacre-login main.c)
target_link_libraries(nacre-login PRIVATE login)
