add_library(ingress STATIC connection.c exchange.c request.c tls.c)
target_link_libraries(ingress PUBLIC base certs confine egress_streams http policy proto)

add_executable(nacre-ingress main.c)
target_link_libraries(nacre-ingress PRIVATE ingress)
