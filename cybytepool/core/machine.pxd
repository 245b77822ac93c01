# What Cython cannot say: hints, bit counts, and unaligned words in a fixed byte order.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memmove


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

    /* Without the asm, GCC drops any function that does nothing but prefetch. Writes
       run far ahead, and measure faster when fetched only to the second-level cache. */
    #define cbp_prefetch(p) do { __builtin_prefetch(p, 0, 3); __asm__(""); } while (0)
    #define cbp_prefetch_write(p) do { __builtin_prefetch(p, 1, 2); __asm__(""); } while (0)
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
