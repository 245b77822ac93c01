# What Cython cannot say: hints, bit counts, and unaligned words in a fixed byte order.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from * nogil:
    """
    #ifndef CYBYTEPOOL_MACHINE
    #define CYBYTEPOOL_MACHINE
    #include <stdint.h>
    #include <string.h>

    #if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    #define CBP_LITTLE(bits, x) (x)
    #else
    #define CBP_LITTLE(bits, x) __builtin_bswap##bits(x)
    #endif

    #define CBP_WORD(bits) \\
        static inline uint##bits##_t cbp_load##bits(const uint8_t *p) { \\
            uint##bits##_t x; memcpy(&x, p, sizeof x); return CBP_LITTLE(bits, x); } \\
        static inline void cbp_store##bits(uint8_t *p, uint##bits##_t x) { \\
            x = CBP_LITTLE(bits, x); memcpy(p, &x, sizeof x); }
    CBP_WORD(16) CBP_WORD(32) CBP_WORD(64)

    static inline uint64_t cbp_fold(uint64_t a, uint64_t b) {
        __uint128_t product = (__uint128_t)a * b;
        return (uint64_t)product ^ (uint64_t)(product >> 64);
    }

    #define cbp_likely(x) __builtin_expect(!!(x), 1)
    #define cbp_unlikely(x) __builtin_expect(!!(x), 0)
    #define cbp_prefetch(p) __builtin_prefetch(p, 0, 3)
    #define cbp_prefetch_write(p) __builtin_prefetch(p, 1, 3)
    #endif
    """
    # Little-endian on every machine, at any alignment.
    uint16_t load16 "cbp_load16" (const uint8_t* p)
    uint32_t load32 "cbp_load32" (const uint8_t* p)
    uint64_t load64 "cbp_load64" (const uint8_t* p)
    void store16 "cbp_store16" (uint8_t* p, uint16_t word)
    void store32 "cbp_store32" (uint8_t* p, uint32_t word)
    void store64 "cbp_store64" (uint8_t* p, uint64_t word)

    uint32_t swap32 "__builtin_bswap32" (uint32_t word)
    uint64_t swap64 "__builtin_bswap64" (uint64_t word)
    int leading_zeros "__builtin_clzll" (uint64_t nonzero)
    uint64_t fold "cbp_fold" (uint64_t a, uint64_t b)  # the halves of a * b, xored

    bint likely "cbp_likely" (bint condition)
    bint unlikely "cbp_unlikely" (bint condition)
    void prefetch "cbp_prefetch" (const void* p)
    void prefetch_write "cbp_prefetch_write" (const void* p)
