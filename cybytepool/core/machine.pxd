# Everything that differs between compilers and machines.
#
# GCC, Clang and x86-64 MSVC get their built-ins. Any other, or CYBYTEPOOL_PLAIN_C, gets plain C.
# Atomics are always the compiler's own, as C has none that both MSVC and C++ accept.
# This is compiled into users' modules too, as C or C++.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memmove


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

    #ifdef _MSC_VER
    #include <intrin.h>
    #define CBP_THREAD_LOCAL __declspec(thread)
    #else
    #define CBP_THREAD_LOCAL __thread
    #endif

    #if defined(__GNUC__) && defined(__SIZEOF_INT128__) && !defined(CYBYTEPOOL_PLAIN_C)
    #define CBP_GNU 1
    #define cbp_likely(x) __builtin_expect(!!(x), 1)
    #define cbp_unlikely(x) __builtin_expect(!!(x), 0)
    #define cbp_swap32 __builtin_bswap32
    #define cbp_leading_zeros __builtin_clzll

    /* Without the asm, GCC drops any function that does nothing but prefetch. Writes
       run far ahead, and measure faster when fetched only to the second-level cache. */
    #define cbp_prefetch(p) do { __builtin_prefetch(p, 0, 3); __asm__(""); } while (0)
    #define cbp_prefetch_write(p) do { __builtin_prefetch(p, 1, 2); __asm__(""); } while (0)

    CBP_INLINE uint64_t cbp_fold(uint64_t a, uint64_t b) {
        __uint128_t product = (__uint128_t)a * b;
        return (uint64_t)product ^ (uint64_t)(product >> 64);
    }

    #else
    #define CBP_GNU 0
    #define cbp_likely(x) (!!(x))  /* Cython keeps it in an int, which would drop high bits */
    #define cbp_unlikely(x) (!!(x))

    #if defined(_MSC_VER) && defined(_M_X64) && !defined(CYBYTEPOOL_PLAIN_C)
    #define CBP_MSVC_X64 1
    #define cbp_swap32(x) ((uint32_t)_byteswap_ulong(x))
    #define cbp_prefetch(p) _mm_prefetch((const char *)(p), _MM_HINT_T0)
    #define cbp_prefetch_write(p) _mm_prefetch((const char *)(p), _MM_HINT_T1)

    CBP_INLINE int cbp_leading_zeros(uint64_t x) {
        unsigned long highest;
        _BitScanReverse64(&highest, x);
        return 63 - (int)highest;
    }

    CBP_INLINE uint64_t cbp_fold(uint64_t a, uint64_t b) { return a * b ^ __umulh(a, b); }

    #else
    #define cbp_prefetch(p) ((void)(p))
    #define cbp_prefetch_write(p) ((void)(p))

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

    CBP_INLINE uint64_t cbp_fold(uint64_t a, uint64_t b) {
        uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
        uint64_t first = (a >> 32) * b_low + (a_low * b_low >> 32);
        uint64_t second = a_low * (b >> 32) + (uint32_t)first;
        return a * b ^ ((a >> 32) * (b >> 32) + (first >> 32) + (second >> 32));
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

    #if defined(_MSC_VER) && !defined(__clang__)
    #ifdef _M_ARM64
    #define cbp_load_acquire(p) ((void *)__ldar64((unsigned __int64 volatile *)(p)))
    #else  /* on x86, MSVC gives a volatile load acquire semantics */
    #define cbp_load_acquire(p) (*(void *volatile *)(p))
    #endif
    #define cbp_store_release(p, x) ((void)_InterlockedExchangePointer(p, x))
    #define cbp_atomic_load(p) ((int64_t)cbp_load_acquire(p))
    #define cbp_atomic_add(p, x) _InterlockedExchangeAdd64(p, x)
    CBP_INLINE int cbp_atomic_replace(int64_t *p, int64_t old, int64_t x) {
        return _InterlockedCompareExchange64(p, x, old) == old;
    }
    #else
    #define cbp_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define cbp_store_release(p, x) __atomic_store_n(p, x, __ATOMIC_RELEASE)
    #define cbp_atomic_load cbp_load_acquire
    #define cbp_atomic_add(p, x) __atomic_fetch_add(p, x, __ATOMIC_ACQ_REL)
    #define cbp_atomic_replace __sync_bool_compare_and_swap
    #endif

    #if CBP_GNU && defined(__x86_64__)
    #define cbp_spin_pause __builtin_ia32_pause
    #elif CBP_GNU && defined(__aarch64__)
    #define cbp_spin_pause() __asm__ volatile("isb")
    #elif defined(CBP_MSVC_X64)
    #define cbp_spin_pause _mm_pause
    #else
    #define cbp_spin_pause() ((void)0)
    #endif

    #ifdef __linux__
    #include <sys/mman.h>
    #define cbp_advise_huge_pages(p, size) \\
        ((void)madvise((void *)((uintptr_t)(p) & ~(uintptr_t)4095), size, MADV_HUGEPAGE))
    #else
    #define cbp_advise_huge_pages(p, size) ((void)0)
    #endif

    /* glibc keeps freed memory that has something live above it, until it is asked. */
    #ifdef __GLIBC__
    #include <malloc.h>
    #define cbp_trim_heap() ((void)malloc_trim(0))
    #else
    #define cbp_trim_heap() ((void)0)
    #endif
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
    uint64_t fold "cbp_fold" (uint64_t a, uint64_t b)  # the halves of a * b, xored

    bint likely "cbp_likely" (bint condition)
    bint unlikely "cbp_unlikely" (bint condition)
    void prefetch "cbp_prefetch" (const void* p)
    void prefetch_write "cbp_prefetch_write" (const void* p)
    void advise_huge_pages "cbp_advise_huge_pages" (void* memory, size_t size)
    void trim_heap "cbp_trim_heap" ()

    # A thread that loads the pointer also sees all that was written before it was stored.
    void* load_acquire "cbp_load_acquire" (void** place)
    void store_release "cbp_store_release" (void** place, void* pointer)
    int64_t atomic_load "cbp_atomic_load" (int64_t* place)
    int64_t atomic_add "cbp_atomic_add" (int64_t* place, int64_t more)  # returns what was there
    bint atomic_replace "cbp_atomic_replace" (int64_t* place, int64_t old, int64_t new)
    void spin_pause "cbp_spin_pause" ()


cdef inline void copy_short(uint8_t* out, const uint8_t* data, int64_t size) noexcept nogil:
    """memmove, with no call for the few bytes that most records and slices have."""
    cdef uint64_t first, last
    if size > 16:
        memmove(out, data, size)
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
