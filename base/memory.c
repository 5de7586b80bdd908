#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

void *
must_allocate(void *allocation)
{
    if (allocation == NULL)
        log_fatal("out of memory");
    return allocation;
}

void *
xmalloc(size_t size)
{
    return must_allocate(malloc(MAX(size, 1)));
}

void *
xcalloc(size_t count, size_t size)
{
    return must_allocate(calloc(MAX(count, 1), MAX(size, 1)));
}

void *
xreallocarray(void *old, size_t count, size_t size)
{
    return must_allocate(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *
xstrdup(const char *text)
{
    return must_allocate(strdup(text));
}

char *
xstrndup(const char *text, size_t length)
{
    return must_allocate(strndup(text, length));
}

char *
xvasprintf(const char *format, va_list arguments)
{
    char *text;

    return must_allocate(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *
xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
