/* Libraries: ingress gateway */
#include <assert.h>
#include <stdint.h>

#include "base/text.h"
#include "gateway/service/address.h"
#include "http/http1.h"
#include "ingress/request.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_arena struct arena arena = { 0 };
    cleanup_buffer struct buffer input = { 0 };
    struct http1_reader reader = { 0 };
    struct strings domains = { 0 };
    struct service_address address;
    char host[HOST_SIZE];
    struct error error;
    struct head head;

    buffer_append_text(&input, "GET / HTTP/1.1\r\nHost: ");
    buffer_append(&input, data, size);
    buffer_append_text(&input, "\r\n\r\n");
    if (http1_read_head(&reader, HTTP1_REQUEST, &input, &arena, &head, &error) <= 0 ||
        request_check(&head, size % 2 == 0, host, &error) < 0)
        return 0;

    strings_add(&domains, &arena, "a");
    if (service_address_parse(host, &domains, &address, &arena))
        assert(text_equal(service_address_format(&address, "a", &arena), host));

    /* No request that is let in shows the server an origin other than its own. */
    struct site outside = { size % 2 == 0, head.authority }, inside = { false, "127.0.0.1:1" };
    fields_move_urls(&head.fields, "origin", outside, inside, &arena);
    const char *origin = fields_get(&head.fields, "origin");
    assert(origin == NULL || text_after(origin, "http://127.0.0.1:1") != NULL);

    (void)request_strip(&head.fields, true, &arena, &error);
    assert(request_strip(&head.fields, false, &arena, &error) == 0);
    assert(fields_get(&head.fields, "authorization") == NULL);
    return 0;
}
