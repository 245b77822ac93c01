"""Taking arrays from any object that has one of Arrow's capsule methods."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.errno cimport EINVAL, ENOMEM
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from cybytepool._results cimport borrowed_array
from cybytepool.arrow.structs cimport ArrowArray, ArrowArrayStream, ArrowSchema

import numpy as np

from cybytepool.arrow.arrays import NULL as NULL_FORMAT, Array, Type

cdef object ADDRESS = np.dtype(np.uintp)


cdef bytes metadata_of(const char* metadata):
    """It is a count of pairs of strings, each of which follows its size."""
    cdef int32_t num_pairs, size
    cdef int64_t end = sizeof(int32_t)
    memcpy(&num_pairs, metadata, sizeof(int32_t))
    for _ in range(2 * num_pairs):
        memcpy(&size, metadata + end, sizeof(int32_t))
        end += sizeof(int32_t) + size
    return metadata[:end]


cdef object type_of(const ArrowSchema* schema):
    return Type(
        schema.format.decode(),
        tuple([type_of(schema.children[i]) for i in range(schema.n_children)]),
        type_of(schema.dictionary) if schema.dictionary else None,
        schema.name.decode("utf-8", "replace") if schema.name else "",
        schema.flags,
        metadata_of(schema.metadata) if schema.metadata else None,
    )


@cython.final
@cython.internal
cdef class Owner:
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release:
            self.array.release(&self.array)


cdef object array_of(const ArrowArray* array, object type, Owner owner):
    cdef tuple types = type.children
    cdef bint is_coded = type.dictionary is not None
    if array.n_children != len(types) or is_coded != (array.dictionary != NULL):
        raise ValueError(f"an Arrow array is not of its type, {type}")
    cdef bint has_validity = array.n_buffers > 0 and array.buffers[0] != NULL
    return Array(
        type,
        array.length,
        array.offset,
        has_validity and array.null_count != 0 and type.format != NULL_FORMAT,
        borrowed_array(array.buffers, array.n_buffers, ADDRESS, owner),
        tuple([array_of(array.children[i], types[i], owner) for i in range(len(types))]),
        array_of(array.dictionary, type.dictionary, owner) if is_coded else None,
        owner,
    )


@cython.final
cdef class Source:
    """An object's arrays. Nothing is taken from it until it is needed, and nothing is then lost."""

    cdef object given
    cdef ArrowArrayStream stream
    cdef object _type   # None until it is opened
    cdef list arrays
    cdef Owner latest   # an array that was taken, and is not yet among those
    cdef readonly bint is_used_up_by_reading

    def __cinit__(self, given: object):
        kind = type(given)
        self.given = given
        self.arrays = []
        is_in_memory = hasattr(kind, "__len__") and hasattr(kind, "__array__")
        self.is_used_up_by_reading = not (is_in_memory or hasattr(kind, "__arrow_c_array__"))

    def __dealloc__(self):
        self.close()

    cdef void close(self) noexcept:
        if self.stream.release:
            with nogil:  # the producer may wait for threads of its own that need it
                self.stream.release(&self.stream)

    cdef int check(self, int code) except -1:
        if code == 0:
            return 0
        cdef const char* text = self.stream.get_last_error(&self.stream)
        message = f"an Arrow stream failed: {text.decode('utf-8', 'replace') if text else code}"
        self.close()
        if message.rstrip().endswith("KeyboardInterrupt"):  # in a producer written in Python
            raise KeyboardInterrupt
        raise {EINVAL: ValueError, ENOMEM: MemoryError}.get(code, OSError)(message)

    cdef int open_array(self) except -1:
        self.latest = Owner()
        described, capsule = self.given.__arrow_c_array__(None)
        cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(described, "arrow_schema")
        cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(capsule, "arrow_array")
        if not (schema.release and array.release):
            raise ValueError("the Arrow array has been read already")
        self._type = type_of(schema)
        self.latest.array = array[0]
        array.release = NULL
        return 0

    cdef int open_stream(self) except -1:
        cdef ArrowArrayStream* stream
        cdef ArrowSchema schema
        cdef int code
        if not self.stream.release:
            capsule = self.given.__arrow_c_stream__(None)
            stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
            if not stream.release:
                raise ValueError("the Arrow stream has been read already")
            self.stream = stream[0]
            stream.release = NULL
        with nogil:
            code = self.stream.get_schema(&self.stream, &schema)
        self.check(code)
        try:
            self._type = type_of(&schema)
        finally:
            schema.release(&schema)
        return 0

    @property
    def type(self) -> Type:
        if self._type is None and hasattr(type(self.given), "__arrow_c_array__"):
            self.open_array()
        elif self._type is None:
            self.open_stream()
        return self._type

    def read_all(self) -> list[Array]:
        """Those that are not empty. After an error, a second call gives all that can be had."""
        cdef int code
        kind = self.type
        while True:
            if self.latest is not None and self.latest.array.release and self.latest.array.length:
                self.arrays.append(array_of(&self.latest.array, kind, self.latest))
            self.latest = None
            if not self.stream.release:
                return self.arrays
            PyErr_CheckSignals()
            self.latest = Owner()
            with nogil:
                code = self.stream.get_next(&self.stream, &self.latest.array)
            self.check(code)
            if not self.latest.array.release:
                self.close()
