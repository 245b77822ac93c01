# The structs of Arrow's C data and stream interfaces. Their layout is fixed by its specification.
# A struct's holder calls `release` once; that leaves NULL there.

from libc.stdint cimport int64_t


cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema* schema) noexcept nogil
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray* array) noexcept nogil
    void* private_data

cdef struct ArrowArrayStream:  # the first two return 0, or an errno
    int (*get_schema)(ArrowArrayStream* stream, ArrowSchema* out) noexcept nogil
    int (*get_next)(ArrowArrayStream* stream, ArrowArray* out) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream* stream) noexcept nogil
    void (*release)(ArrowArrayStream* stream) noexcept nogil
    void* private_data
