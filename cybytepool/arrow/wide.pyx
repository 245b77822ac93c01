"""Decimals as integers of 16 bytes: each is the number times 10 ** scale."""

from libc.stdint cimport uint32_t, uint8_t

from cybytepool.runtime.arguments cimport as_utf8
from cybytepool.runtime.arrays cimport BOOL, V16, items_of, new_array, new_bytes, new_zeros
from cybytepool.runtime.machine cimport Span, load64, store64
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step

import decimal

import numpy as np

EXACT = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
cdef type Decimal = decimal.Decimal
cdef uint32_t[10] POWERS = [10**places for places in range(10)]


cdef inline Wide negated(Wide number, uint64_t sign) noexcept:
    """If the sign is all ones."""
    cdef uint64_t low = (number.low ^ sign) - sign
    return Wide(low, (number.high ^ sign) + (sign & (low == 0)))


cdef inline bint multiply(Wide* number, uint64_t factor, uint64_t added) noexcept:
    """By 32 bits, and add as many. Return whether it fits."""
    cdef uint64_t first = <uint32_t>number.low * factor + added
    cdef uint64_t carry = (number.low >> 32) * factor + (first >> 32) >> 32
    cdef uint64_t third = <uint32_t>number.high * factor + carry
    cdef uint64_t fourth = (number.high >> 32) * factor + (third >> 32)
    number[0] = Wide(number.low * factor + added, fourth << 32 | <uint32_t>third)
    return fourth >> 32 == 0


cdef inline bint divide(Wide* number, uint64_t factor) noexcept:
    """By 32 bits. Return whether nothing is left over."""
    cdef uint64_t second = number.high % factor << 32 | number.low >> 32
    cdef uint64_t first = second % factor << 32 | <uint32_t>number.low
    number[0] = Wide(second // factor << 32 | first // factor, number.high // factor)
    return first % factor == 0


cdef inline bint precedes(Wide a, Wide b) noexcept:
    return (<int64_t>a.high < <int64_t>b.high) | ((a.high == b.high) & (a.low < b.low))


cdef inline bint move_point(Wide* magnitude, int64_t places) noexcept:
    """Return whether it is still whole, and fits."""
    cdef int64_t left = abs(places)
    while left > 0 and magnitude.low | magnitude.high:
        if places > 0 and not multiply(magnitude, POWERS[min(left, 9)], 0):
            return False
        if places < 0 and not divide(magnitude, POWERS[min(left, 9)]):
            return False
        left -= 9
    return True


cdef bint put(Scale self, Wide magnitude, int64_t places, uint64_t sign, uint8_t* out) noexcept:
    """With its point moved. Return whether it is then whole, and within the bounds."""
    if not move_point(&magnitude, places):
        return False
    cdef Wide number = negated(magnitude, sign)
    store64(out, number.low)
    store64(out + 8, number.high)
    cdef bint has_wrapped = (number.high ^ sign) >> 63 and magnitude.low | magnitude.high
    return not (has_wrapped or precedes(number, self.least) or precedes(self.most, number))


cdef class Scale:
    """Of one type. Many are returned with a mask of those that are not whole or not in bounds."""

    def __cinit__(self, int64_t places, least: int, most: int):
        self.places = places
        self.least = Wide(least % 2**64, (least >> 64) % 2**64)
        self.most = Wide(most % 2**64, most >> 64)

    def of_integers(self, integers: np.ndarray, int64_t places) -> tuple:
        """Of a type that has so many places."""
        integers = np.ascontiguousarray(integers, V16)
        cdef const uint8_t* given = <const uint8_t*>items_of(integers)
        cdef int64_t count = len(integers), moved = self.places - places, i
        cdef Steps step = in_steps(0, count, 4096)
        cdef Wide least = self.least, most = self.most, number
        cdef uint64_t sign
        cdef uint8_t* unfit
        cdef uint8_t* out
        result = new_zeros(count, V16, &out) if moved else integers, new_array(count, BOOL, &unfit)
        while next_step(&step):
            for i in range(step.start, step.start + step.count):
                number = Wide(load64(given + 16 * i), load64(given + 16 * i + 8))
                unfit[i] = precedes(number, least) | precedes(most, number)
                if moved:
                    sign = <int64_t>number.high >> 63
                    unfit[i] = not put(self, negated(number, sign), moved, sign, out + 16 * i)
        return result

    def of_numbers(self, list numbers not None) -> tuple:
        found = [self.of_number(number) for number in numbers]
        integers = np.frombuffer(b"".join([each or bytes(16) for each in found]), V16)
        return integers, np.array([each is None for each in found])

    cdef bytes of_number(self, object number):
        """From its text, as in -1.50E+3, which is the quickest way to a Decimal's digits."""
        cdef Wide magnitude = Wide(0, 0)
        cdef int64_t places = self.places, zeros = 0, at
        cdef bint has_point = False
        cdef uint8_t* out
        cdef Span text
        spelled = str(number if type(number) is Decimal else EXACT.create_decimal(number))
        as_utf8(spelled, &text)
        for at in range(text.data[0] == b"-", text.size):
            if text.data[at] in b"Ee":
                places += int(spelled[at + 1 :])
                break
            places -= has_point
            if text.data[at] == b".":
                has_point = True
            elif text.data[at] == b"0":  # which may be more than 128 bits have room for
                zeros += 1
            elif text.data[at] > b"9" or not move_point(&magnitude, zeros):
                return None
            elif multiply(&magnitude, 10, text.data[at] - ord("0")):
                zeros = 0
            else:
                return None
        result = new_bytes(16, &out)
        cdef uint64_t sign = -<int64_t>(text.data[0] == b"-")
        return result if put(self, magnitude, places + zeros, sign, out) else None
