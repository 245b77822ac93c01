# What the inline paths need that differs between compilers and machines.
#
# GCC, Clang and x86-64 MSVC get their built-ins. Any other, or CYBYTEPOOL_PLAIN_C, gets plain C.
# This is compiled into users' modules too, as C or C++.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memmove


cdef extern from * nogil:
    """
    #ifndef CYBYTEPOOL_MACHINE
    #define CYBYTEPOOL_MACHINE
    #include <stdint.h>
    #include <stdlib.h>
    #include <string.h>
    #define CBP_INLINE CYTHON_UNUSED static CYTHON_INLINE

    #if SIZEOF_VOID_P != 8
    #error "cybytepool needs a 64-bit Python"
    #endif

    #if defined(__GNUC__) && defined(__SIZEOF_INT128__) && !defined(CYBYTEPOOL_PLAIN_C)
    #define CBP_GNU 1
    #define cbp_likely(x) __builtin_expect(!!(x), 1)
    #define cbp_unlikely(x) __builtin_expect(!!(x), 0)
    #define cbp_swap32 __builtin_bswap32
    #define cbp_leading_zeros __builtin_clzll
    #define cbp_load_whole(p) __atomic_load_n(p, __ATOMIC_RELAXED)

    /* Without the asm, GCC drops any function that does nothing but prefetch. What is far
       ahead, as writes are, measures faster when fetched only to the second-level cache. */
    #define cbp_prefetch_far(p) do { __builtin_prefetch(p, 0, 2); __asm__(""); } while (0)
    #define cbp_prefetch(p) do { __builtin_prefetch(p, 0, 3); __asm__(""); } while (0)
    #define cbp_prefetch_write(p) do { __builtin_prefetch(p, 1, 2); __asm__(""); } while (0)

    #else
    #define CBP_GNU 0
    #define cbp_likely(x) (!!(x))  /* Cython keeps it in an int, which would drop high bits */
    #define cbp_unlikely(x) (!!(x))
    #define cbp_load_whole(p) (*(const volatile int64_t *)(p))

    #if defined(_MSC_VER) && defined(_M_X64) && !defined(CYBYTEPOOL_PLAIN_C)
    #include <intrin.h>
    #define CBP_MSVC_X64 1
    #define cbp_swap32(x) ((uint32_t)_byteswap_ulong(x))
    #define cbp_prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
    #define cbp_prefetch_far(p) _mm_prefetch((const char *)(p), _MM_HINT_T1)
    #define cbp_prefetch_write cbp_prefetch_far

    CBP_INLINE int cbp_leading_zeros(uint64_t x) {
        unsigned long highest;
        _BitScanReverse64(&highest, x);
        return 63 - (int)highest;
    }

    #else
    #define cbp_prefetch(p) ((void)(p))
    #define cbp_prefetch_far cbp_prefetch
    #define cbp_prefetch_write cbp_prefetch

    CBP_INLINE uint32_t cbp_swap32(uint32_t x) {
        return x << 24 | (x & 0xFF00) << 8 | (x >> 8 & 0xFF00) | x >> 24;
    }

    CBP_INLINE int cbp_leading_zeros(uint64_t x) {
        int zeros = 63, step;
        for (step = 32; step; step >>= 1) {
            int shift = x >> step ? step : 0;
            x >>= shift;
            zeros -= shift;
        }
        return zeros;
    }
    #endif
    #endif

    CBP_INLINE uint64_t cbp_swap64(uint64_t x) {
        return (uint64_t)cbp_swap32((uint32_t)x) << 32 | cbp_swap32((uint32_t)(x >> 32));
    }

    #define CBP_LITTLE(bits, x) (PY_LITTLE_ENDIAN ? (x) : cbp_swap##bits(x))
    #define CBP_WORD(bits) \\
        CBP_INLINE uint##bits##_t cbp_load##bits(const uint8_t *p) { \\
            uint##bits##_t x; memcpy(&x, p, sizeof x); return CBP_LITTLE(bits, x); } \\
        CBP_INLINE void cbp_store##bits(uint8_t *p, uint##bits##_t x) { \\
            x = CBP_LITTLE(bits, x); memcpy(p, &x, sizeof x); }
    CBP_WORD(32) CBP_WORD(64)
    #endif
    """
    # Little-endian on every machine, at any alignment.
    uint32_t load32 "cbp_load32" (const uint8_t* p)
    uint64_t load64 "cbp_load64" (const uint8_t* p)
    void store32 "cbp_store32" (uint8_t* p, uint32_t word)
    void store64 "cbp_store64" (uint8_t* p, uint64_t word)

    uint32_t swap32 "cbp_swap32" (uint32_t word)
    uint64_t swap64 "cbp_swap64" (uint64_t word)
    int leading_zeros "cbp_leading_zeros" (uint64_t nonzero)
    int64_t load_whole "cbp_load_whole" (const int64_t* p)  # though another thread is storing it

    bint likely "cbp_likely" (bint condition)
    bint unlikely "cbp_unlikely" (bint condition)
    void prefetch "cbp_prefetch" (const void* p)
    void prefetch_far "cbp_prefetch_far" (const void* p)
    void prefetch_write "cbp_prefetch_write" (const void* p)

cdef struct Span:  # borrowed bytes
    const uint8_t* data
    int64_t size


cdef inline void copy_short(uint8_t* out, const uint8_t* data, int64_t size) noexcept nogil:
    """memmove, with no call for the few bytes that most records and slices have."""
    cdef uint64_t first, last
    cdef uint8_t[32] ends
    if size > 16:
        if size > 32:
            memmove(out, data, size)
            return
        memcpy(&ends[0], data, 16)
        memcpy(&ends[16], data + size - 16, 16)
        memcpy(out, &ends[0], 16)
        memcpy(out + size - 16, &ends[16], 16)
    elif size >= 8:
        first, last = load64(data), load64(data + size - 8)
        store64(out, first)
        store64(out + size - 8, last)
    elif size >= 4:
        first, last = load32(data), load32(data + size - 4)
        store32(out, <uint32_t>first)
        store32(out + size - 4, <uint32_t>last)
    elif size:
        out[0], out[size >> 1], out[size - 1] = data[0], data[size >> 1], data[size - 1]
