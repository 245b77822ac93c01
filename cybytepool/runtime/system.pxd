# What differs between compilers and systems, and that no dependent module needs.
#
# Atomics are always the compiler's own, as C has none that MSVC accepts.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.runtime.machine cimport load32


cdef extern from * nogil:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #define CBP_THREAD_LOCAL __declspec(thread)
    #else
    #define CBP_THREAD_LOCAL __thread
    #endif

    CBP_INLINE uint64_t cbp_fold(uint64_t a, uint64_t b) {
    #if CBP_GNU
        __uint128_t product = (__uint128_t)a * b;
        return (uint64_t)product ^ (uint64_t)(product >> 64);
    #elif defined(CBP_MSVC_X64)
        return a * b ^ __umulh(a, b);
    #else
        uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
        uint64_t first = (a >> 32) * b_low + (a_low * b_low >> 32);
        uint64_t second = a_low * (b >> 32) + (uint32_t)first;
        return a * b ^ ((a >> 32) * (b >> 32) + (first >> 32) + (second >> 32));
    #endif
    }

    #if defined(_MSC_VER) && !defined(__clang__)
    #ifdef _M_ARM64
    #define cbp_load_acquire(p) ((void *)__ldar64((unsigned __int64 volatile *)(p)))
    #else  /* on x86, MSVC gives a volatile load acquire semantics */
    #define cbp_load_acquire(p) (*(void *volatile *)(p))
    #endif
    #define cbp_store_release(p, x) ((void)_InterlockedExchangePointer(p, x))
    #define cbp_atomic_load(p) ((int64_t)cbp_load_acquire(p))
    #define cbp_atomic_add(p, x) _InterlockedExchangeAdd64(p, x)
    #define cbp_atomic_swap32(p, old, x) _InterlockedCompareExchange((long *)(p), x, old)
    CBP_INLINE int cbp_atomic_replace(int64_t *p, int64_t old, int64_t x) {
        return _InterlockedCompareExchange64(p, x, old) == old;
    }
    #else
    #define cbp_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define cbp_store_release(p, x) __atomic_store_n(p, x, __ATOMIC_RELEASE)
    #define cbp_atomic_load cbp_load_acquire
    #define cbp_atomic_add(p, x) __atomic_fetch_add(p, x, __ATOMIC_ACQ_REL)
    #define cbp_atomic_replace __sync_bool_compare_and_swap
    CBP_INLINE uint32_t cbp_atomic_swap32(uint32_t *p, uint32_t old, uint32_t x) {
        __atomic_compare_exchange_n(p, &old, x, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        return old;
    }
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
    /* It takes in every page of malloc's mapping, which goes eight bytes further. Advice for only
       a part would split that, and realloc would then have to copy it. */
    CBP_INLINE void cbp_advise_huge_pages(void *memory, size_t size) {
        size_t before = (uintptr_t)memory & 4095;
        (void)madvise((char *)memory - before, before + size + 8, MADV_HUGEPAGE);
    }
    #else
    #define cbp_advise_huge_pages(p, size) ((void)0)
    #endif

    #include <time.h>
    CBP_INLINE double cbp_wall_time(void) {
        struct timespec now;
        timespec_get(&now, TIME_UTC);
        return now.tv_sec + now.tv_nsec * 1e-9;
    }

    CBP_INLINE double cbp_thread_time(void) {
    #ifdef CLOCK_THREAD_CPUTIME_ID
        struct timespec now;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        return now.tv_sec + now.tv_nsec * 1e-9;
    #else
        return cbp_wall_time();
    #endif
    }

    /* glibc keeps freed memory that has something live above it, until it is asked. */
    #ifdef __GLIBC__
    #include <malloc.h>
    #define cbp_trim_heap() ((void)malloc_trim(0))
    #else
    #define cbp_trim_heap() ((void)0)
    #endif
    """
    uint64_t fold "cbp_fold" (uint64_t a, uint64_t b)  # the halves of a * b, xored
    void advise_huge_pages "cbp_advise_huge_pages" (void* memory, size_t size)
    int64_t write_file "write" (int descriptor, const void* data, unsigned int size)
    void trim_heap "cbp_trim_heap" ()
    double wall_time "cbp_wall_time" ()      # in seconds. It may be set back
    double thread_time "cbp_thread_time" ()  # that this thread has run. Windows' is too coarse

    # A thread that loads the pointer also sees all that was written before it was stored.
    void* load_acquire "cbp_load_acquire" (void** place)
    void store_release "cbp_store_release" (void** place, void* pointer)
    int64_t atomic_load "cbp_atomic_load" (int64_t* place)
    int64_t atomic_add "cbp_atomic_add" (int64_t* place, int64_t more)  # returns what was there
    bint atomic_replace "cbp_atomic_replace" (int64_t* place, int64_t old, int64_t new)
    # The same for 32 bits, but it orders no other access, and returns what was there.
    uint32_t atomic_swap32 "cbp_atomic_swap32" (uint32_t* place, uint32_t old, uint32_t new)
    void spin_pause "cbp_spin_pause" ()


cdef inline uint64_t load_under_eight(const uint8_t* data, int64_t size) noexcept nogil:
    """Up to seven bytes padded with zeros, by loads that overlap and so stay within them."""
    if size >= 4:
        return load32(data) | <uint64_t>load32(data + size - 4) << 8 * (size - 4)
    if size:
        return data[0] | data[size >> 1] << 8 * (size >> 1) | data[size - 1] << 8 * (size - 1)
    return 0
