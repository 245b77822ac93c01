# Of an int, a float or a Decimal. None unless that is whole, and within the bounds.
cdef bytes unscaled(object number, object scale, tuple bounds)
