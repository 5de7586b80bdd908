/* The linker's --wrap sends every use of base/memory.h here. */
#include "base/memory.h"
#include "tests/rigs/failing/plan.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(must_allocate) __real_must_allocate, __wrap_must_allocate;
__typeof__(xmalloc) __real_xmalloc, __wrap_xmalloc;
__typeof__(xcalloc) __real_xcalloc, __wrap_xcalloc;
__typeof__(xreallocarray) __real_xreallocarray, __wrap_xreallocarray;
__typeof__(xstrdup) __real_xstrdup, __wrap_xstrdup;
__typeof__(xstrndup) __real_xstrndup, __wrap_xstrndup;
__typeof__(xvasprintf) __real_xvasprintf, __wrap_xvasprintf;
__typeof__(xasprintf) __wrap_xasprintf;

void *
__wrap_must_allocate(void *allocation)
{
    return __real_must_allocate(plan_fails(STEP_ALLOCATION) ? NULL : allocation);
}

void *
__wrap_xmalloc(size_t size)
{
    return __wrap_must_allocate(__real_xmalloc(size));
}

void *
__wrap_xcalloc(size_t count, size_t size)
{
    return __wrap_must_allocate(__real_xcalloc(count, size));
}

void *
__wrap_xreallocarray(void *old, size_t count, size_t size)
{
    return __wrap_must_allocate(__real_xreallocarray(old, count, size));
}

char *
__wrap_xstrdup(const char *text)
{
    return __wrap_must_allocate(__real_xstrdup(text));
}

char *
__wrap_xstrndup(const char *text, size_t length)
{
    return __wrap_must_allocate(__real_xstrndup(text, length));
}

char *
__wrap_xvasprintf(const char *format, va_list arguments)
{
    return __wrap_must_allocate(__real_xvasprintf(format, arguments));
}

char *
__wrap_xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = __wrap_xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
