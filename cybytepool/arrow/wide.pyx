"""Moving the decimal point of 128-bit integers."""

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.runtime.arrays cimport V16, items_of, new_array
from cybytepool.runtime.machine cimport load64, store64
from cybytepool.runtime.pacing cimport next_index

import numpy as np

cdef uint32_t[10] POWERS = [10**places for places in range(10)]

cdef struct Wide:
    uint64_t low
    uint64_t high


cdef inline Wide negated(Wide number, uint64_t sign) noexcept:
    """If the sign is all ones."""
    cdef uint64_t low = (number.low ^ sign) - sign
    return Wide(low, (number.high ^ sign) + (sign & (low == 0)))


cdef inline bint multiply(Wide* number, uint64_t factor) noexcept:
    """By 32 bits. Return whether it fits."""
    cdef uint64_t carry = (number.low >> 32) * factor + (<uint32_t>number.low * factor >> 32) >> 32
    cdef uint64_t third = <uint32_t>number.high * factor + carry
    cdef uint64_t fourth = (number.high >> 32) * factor + (third >> 32)
    number[0] = Wide(number.low * factor, fourth << 32 | <uint32_t>third)
    return fourth >> 32 == 0


cdef inline bint divide(Wide* number, uint64_t factor) noexcept:
    """By 32 bits. Return whether nothing is left over."""
    cdef uint64_t second = number.high % factor << 32 | number.low >> 32
    cdef uint64_t first = second % factor << 32 | <uint32_t>number.low
    number[0] = Wide(second // factor << 32 | first // factor, number.high // factor)
    return first % factor == 0


def rescaled(integers: np.ndarray, int64_t places, limit: int) -> np.ndarray | None:
    """Integers of 16 bytes times 10 ** places; or None unless each is whole, and its magnitude is
    under the limit.
    """
    integers = np.ascontiguousarray(integers, "V16")
    cdef const uint8_t* given = <const uint8_t*>items_of(integers)
    cdef uint64_t low_limit = limit % 2**64
    cdef uint64_t high_limit = limit >> 64
    cdef int64_t count = len(integers)
    cdef bint fits = True
    cdef int64_t i = -1
    cdef int64_t left
    cdef uint64_t sign
    cdef uint8_t* out
    cdef Wide number
    result = new_array(count, V16, &out)
    while fits and next_index(&i, count):
        number = Wide(load64(given + 16 * i), load64(given + 16 * i + 8))
        sign = <int64_t>number.high >> 63
        number = negated(number, sign)
        left = abs(places)
        while left > 0:
            if places > 0:
                fits &= multiply(&number, POWERS[min(left, 9)])
            else:
                fits &= divide(&number, POWERS[min(left, 9)])
            left -= 9
        fits &= number.high < high_limit or (number.high == high_limit and number.low < low_limit)
        number = negated(number, sign)
        store64(out + 16 * i, number.low)
        store64(out + 16 * i + 8, number.high)
    return result if fits else None
