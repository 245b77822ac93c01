"""Decimals as integers of 16 bytes: each is the number times 10 ** scale."""

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.runtime.arrays cimport BOOL, V16, items_of, new_array
from cybytepool.runtime.machine cimport load64, store64
from cybytepool.runtime.pacing cimport next_index

import decimal

import numpy as np

EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
cdef object scaleb = EXACT.scaleb, from_float = decimal.Decimal.from_float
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


cdef inline bint precedes(Wide a, Wide b) noexcept:
    return (<int64_t>a.high < <int64_t>b.high) | ((a.high == b.high) & (a.low < b.low))


cdef inline bint move_point(Wide* number, int64_t places) noexcept:
    """Return whether it is still whole, and fits."""
    cdef uint64_t sign = <int64_t>number.high >> 63
    cdef int64_t left = abs(places)
    cdef bint fits = True
    number[0] = negated(number[0], sign)
    while left > 0:
        if places > 0:
            fits &= multiply(number, POWERS[min(left, 9)])
        else:
            fits &= divide(number, POWERS[min(left, 9)])
        left -= 9
    fits &= number.high >> 63 == 0
    number[0] = negated(number[0], sign)
    return fits


# These two also return a mask of those that are not whole, or not within the bounds.

def rescaled(integers: np.ndarray, int64_t places, bounds: tuple[int, int]) -> tuple:
    """Each times 10 ** places."""
    integers = np.ascontiguousarray(integers, "V16")
    cdef const uint8_t* given = <const uint8_t*>items_of(integers)
    cdef Wide least = Wide(bounds[0] % 2**64, (bounds[0] >> 64) % 2**64)
    cdef Wide most = Wide(bounds[1] % 2**64, bounds[1] >> 64)
    cdef int64_t count = len(integers)
    cdef int64_t i = -1
    cdef uint8_t* unfit
    cdef uint8_t* out
    cdef Wide number
    result = new_array(count, V16, &out) if places else integers, new_array(count, BOOL, &unfit)
    while next_index(&i, count):
        number, unfit[i] = Wide(load64(given + 16 * i), load64(given + 16 * i + 8)), False
        if places:
            unfit[i] = not move_point(&number, places)
            store64(out + 16 * i, number.low)
            store64(out + 16 * i + 8, number.high)
        unfit[i] |= precedes(number, least) | precedes(most, number)
    return result


def unscaled_objects(list numbers not None, scale: int, bounds: tuple[int, int]) -> tuple:
    found = [unscaled(number, scale, bounds) for number in numbers]
    integers = np.frombuffer(b"".join([each or bytes(16) for each in found]), V16)
    return integers, np.array([each is None for each in found])


cdef bytes unscaled(object number, object scale, tuple bounds):
    number = scaleb(from_float(number) if isinstance(number, float) else number, scale)
    if not number.is_finite() or (number and not 0 <= number.adjusted() < 40):
        return None
    integer = int(number)
    if integer != number or not bounds[0] <= integer <= bounds[1]:
        return None
    return (integer + (1 << 128) if integer < 0 else integer).to_bytes(16, "little")
