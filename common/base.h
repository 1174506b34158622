/* base - the macros that every file uses. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WARDEN_VERSION "0.1.0"

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Runs fn(&variable) at the end of its scope. Always give the variable an initialiser. */
#define CLEANUP(fn) __attribute__((cleanup(fn)))

/* From "void thing_free(type)", defines thing_freep for CLEANUP. */
#define DEFINE_CLEANUP(type, fn)      \
    static inline void fn##p(type *p) \
    {                                 \
        if (*p)                       \
            fn(*p);                   \
    }

/* Yield a pointer or a descriptor and clear the variable, so that its CLEANUP does nothing. */
#define TAKE(p) TAKE_LEAVING(p, NULL)
#define TAKE_FD(fd) TAKE_LEAVING(fd, -1)
#define TAKE_LEAVING(variable, nothing)           \
    ({                                            \
        __typeof__(variable) taken_ = (variable); \
        (variable) = (nothing);                   \
        taken_;                                   \
    })

/* A broken invariant is a crash, in production too. No input may be able to trip one. */
#define REQUIRE(condition) ((condition) ? (void)0 : require_failed(#condition, __FILE__, __LINE__))
_Noreturn void require_failed(const char *condition, const char *file, int line);

void freep(void *pointer_to_pointer); /* CLEANUP for malloc */
void closep(const int *fd);           /* CLEANUP for a descriptor; -1 is fine; keeps errno */
