"""Types and arrays, in from any object that has one of Arrow's capsule methods, and out again."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetInterrupt
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_DECREF, Py_INCREF, PyObject
from libc.errno cimport EINVAL, EIO, ENOMEM
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from cybytepool.arrow.structs cimport ArrowArray, ArrowArrayStream, ArrowSchema
from cybytepool.runtime.arrays cimport borrowed_array, items_of
from cybytepool.runtime.interpreter cimport enter_python, leave_python
from cybytepool.runtime.memory cimport allocate_zeros, deallocate

import struct

import numpy as np

from cybytepool.arrow.arrays import Array, NULL as NULL_FORMAT, ORDERED, ArrowType

cdef tuple OLD_POLARS_ENUM = (b"POLARS.CATEGORICAL_TYPE", b"ENUM")  # is not marked as ordered
cdef object ADDRESS = np.dtype(np.uintp)
cdef const char* SCHEMA_NAME = "arrow_schema"
cdef const char* STREAM_NAME = "arrow_array_stream"


# Metadata is a count of pairs of strings, each of which follows its size.

cdef tuple import_metadata(const char* metadata):
    cdef int32_t num_pairs, size
    cdef list strings = []
    memcpy(&num_pairs, metadata, sizeof(int32_t))
    for _ in range(2 * num_pairs):
        metadata += sizeof(int32_t)
        memcpy(&size, metadata, sizeof(int32_t))
        strings.append(metadata[sizeof(int32_t) : sizeof(int32_t) + size])
        metadata += size
    return tuple(zip(strings[::2], strings[1::2]))


cdef bytes export_metadata(tuple pairs):
    strings = [struct.pack("i", len(string)) + string for pair in pairs for string in pair]
    return struct.pack("i", len(pairs)) + b"".join(strings)


cdef object import_type(const ArrowSchema* schema):
    cdef tuple metadata = import_metadata(schema.metadata) if schema.metadata else ()
    return ArrowType(
        schema.format.decode(),
        tuple([import_type(schema.children[i]) for i in range(schema.n_children)]),
        import_type(schema.dictionary) if schema.dictionary else None,
        schema.name.decode("utf-8", "replace") if schema.name else "",
        schema.flags | ORDERED if OLD_POLARS_ENUM in metadata else schema.flags,
        metadata,
    )


def type_of(given: object) -> ArrowType:
    """Of an object that has __arrow_c_schema__."""
    capsule = given.__arrow_c_schema__()
    cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(capsule, SCHEMA_NAME)
    if not schema.release:
        raise ValueError("the Arrow schema has been read already")
    return import_type(schema)


@cython.final
@cython.internal
cdef class Owner:
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release:
            self.array.release(&self.array)


cdef object import_array(const ArrowArray* array, object type, Owner owner):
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
        tuple([import_array(array.children[i], types[i], owner) for i in range(len(types))]),
        import_array(array.dictionary, type.dictionary, owner) if is_coded else None,
        owner,
    )


@cython.final
cdef class Producer:
    """An object's arrays. Nothing is taken from it until it is needed, and nothing is then lost."""

    cdef object given
    cdef ArrowArrayStream stream
    cdef object _type   # None until it is opened
    cdef list arrays
    cdef Owner latest   # an array that was taken, and is not yet among those
    cdef readonly int64_t num_dropped  # rows, which came before those
    cdef public bint is_used_up_by_reading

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
        cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(described, SCHEMA_NAME)
        cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(capsule, "arrow_array")
        if not (schema.release and array.release):
            raise ValueError("the Arrow array has been read already")
        self._type = import_type(schema)
        self.latest.array = array[0]
        array.release = NULL

    cdef int open_stream(self) except -1:
        cdef ArrowArrayStream* stream
        cdef ArrowSchema schema
        cdef int code
        if not self.stream.release:
            capsule = self.given.__arrow_c_stream__(None)
            stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, STREAM_NAME)
            if not stream.release:
                raise ValueError("the Arrow stream has been read already")
            self.stream = stream[0]
            stream.release = NULL
        with nogil:
            code = self.stream.get_schema(&self.stream, &schema)
        self.check(code)
        try:
            self._type = import_type(&schema)
        finally:
            schema.release(&schema)

    @property
    def type(self) -> ArrowType:
        if self._type is None and hasattr(self.given, "__arrow_c_stream__"):
            self.open_stream()
        elif self._type is None:
            self.open_array()
        return self._type

    def __len__(self) -> int:
        return self.num_dropped + sum([array.length for array in self.read_all()])

    def one_by_one(self) -> Iterator[Array]:
        """Each is dropped when the next is asked for."""
        while self.read_all(1):
            yield self.arrays[0]
            self.num_dropped += self.arrays.pop(0).length

    def read_all(self, most: int | None = None) -> list[Array]:
        """Those that are not empty. After an error, a second call gives all that can be had."""
        cdef int code
        kind = self.type
        while True:
            if self.latest is not None and self.latest.array.release and self.latest.array.length:
                self.arrays.append(import_array(&self.latest.array, kind, self.latest))
            self.latest = None
            if not self.stream.release or len(self.arrays) == most:
                return self.arrays
            PyErr_CheckSignals()
            self.latest = Owner()
            with nogil:
                code = self.stream.get_next(&self.stream, &self.latest.array)
            self.check(code)
            if not self.latest.array.release:
                self.close()


# Giving arrays out. A reader may call back on any thread and at any time, even as the program
# ends. So each callback goes through enter_python. If that refuses, reading fails and releasing
# frees nothing.

cdef extern from "Python.h":
    void* capsule_pointer "PyCapsule_GetPointer" (PyObject* capsule, const char* name)

ctypedef fused described:
    ArrowSchema
    ArrowArray


@cython.final
@cython.internal
cdef class Node:
    """What one struct points to. Each has its own, as a reader may keep a child alone."""

    cdef object kept
    cdef void** children
    cdef char* structs  # the children's, and then the dictionary's

    def __cinit__(self, kept: object, int64_t num_children, int64_t struct_size):
        cdef int64_t i
        self.kept = kept
        self.children = <void**>allocate_zeros(num_children, sizeof(void*))
        self.structs = <char*>allocate_zeros(num_children + 1, struct_size)
        for i in range(num_children):
            self.children[i] = self.structs + i * struct_size

    def __dealloc__(self):
        deallocate(self.children)
        deallocate(self.structs)


cdef void let_go(described* node) noexcept:
    cdef int64_t i
    for i in range(node.n_children):
        if node.children[i].release:
            let_go(node.children[i])
    if node.dictionary and node.dictionary.release:
        let_go(node.dictionary)
    node.release = NULL
    Py_DECREF(<object>node.private_data)


cdef void release(described* node) noexcept nogil:
    if enter_python():
        with gil:
            let_go(node)
        leave_python()
    node.release = NULL


cdef void release_schema(ArrowSchema* schema) noexcept nogil:
    release(schema)


cdef void release_array(ArrowArray* array) noexcept nogil:
    release(array)


# After a failure in these two, what was filled in is left to be released.

cdef int fill_schema(ArrowSchema* out, object type) except -1:
    cdef bytes format = type.format.encode()
    cdef bytes name = type.name.encode()
    cdef bytes metadata = export_metadata(type.metadata) if type.metadata else None
    cdef int64_t count = len(type.children)
    cdef int64_t flags = type.flags
    cdef Node node = Node((format, name, metadata), count, sizeof(ArrowSchema))
    cdef ArrowSchema* dictionary = NULL
    if type.dictionary is not None:
        dictionary = <ArrowSchema*>node.structs + count
    out[0] = ArrowSchema(
        format, name, NULL, flags, count, <ArrowSchema**>node.children, dictionary,
        release_schema, <void*>node,
    )
    if metadata is not None:
        out.metadata = metadata
    Py_INCREF(node)
    for place, child in enumerate(type.children):
        fill_schema(out.children[place], child)
    return fill_schema(dictionary, type.dictionary) if dictionary else 0


cdef int fill_array(ArrowArray* out, object array) except -1:
    cdef int64_t count = len(array.children)
    cdef Node node = Node(array, count, sizeof(ArrowArray))
    cdef ArrowArray* dictionary = NULL
    if array.dictionary is not None:
        dictionary = <ArrowArray*>node.structs + count
    out.length = array.length
    out.null_count = array.null_count
    out.offset = array.offset
    out.n_buffers = len(array.buffers)
    out.buffers = <const void**>items_of(array.buffers)
    out.n_children = count
    out.children = <ArrowArray**>node.children
    out.dictionary = dictionary
    out.private_data = <void*>node
    out.release = release_array
    Py_INCREF(node)
    for place, child in enumerate(array.children):
        fill_array(out.children[place], child)
    return fill_array(dictionary, array.dictionary) if dictionary else 0


cdef struct State:
    PyObject* feed
    const char* error  # or NULL


@cython.final
@cython.internal
cdef class Feed:
    cdef State state
    cdef object type
    cdef object arrays
    cdef bytes message


cdef int fill(State* state, described* out) noexcept:
    cdef Feed feed = <Feed>state.feed
    try:
        if described is ArrowSchema:
            fill_schema(out, feed.type)
        elif (array := next(feed.arrays, None)) is not None:
            fill_array(out, array)
        return 0
    except BaseException as error:
        if out.release:
            let_go(out)
        state.error = "out of memory"
        if isinstance(error, MemoryError):
            return ENOMEM
        if isinstance(error, KeyboardInterrupt):
            PyErr_SetInterrupt()  # the reader can only turn it into an error of its own
        try:
            feed.message = f"{type(error).__name__}: {error}".encode(errors="replace")
            state.error = feed.message
        except BaseException:
            pass
        return EINVAL


cdef int answer(ArrowArrayStream* stream, described* out) noexcept nogil:
    cdef State* state = <State*>stream.private_data
    cdef int code
    out.release = NULL
    if state.error:
        return EIO
    if not enter_python():
        state.error = "Python is exiting"
        return EIO
    with gil:
        code = fill(state, out)
    leave_python()
    return code


cdef int get_schema(ArrowArrayStream* stream, ArrowSchema* out) noexcept nogil:
    return answer(stream, out)


cdef int get_next(ArrowArrayStream* stream, ArrowArray* out) noexcept nogil:
    return answer(stream, out)


cdef const char* get_last_error(ArrowArrayStream* stream) noexcept nogil:
    return (<State*>stream.private_data).error


cdef void release_stream(ArrowArrayStream* stream) noexcept nogil:
    if enter_python():
        with gil:
            Py_DECREF(<object>(<State*>stream.private_data).feed)
        leave_python()
    stream.release = NULL


cdef void drop_stream(PyObject* capsule) noexcept:
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>capsule_pointer(capsule, STREAM_NAME)
    if stream.release:
        stream.release(stream)
    deallocate(stream)


cdef void drop_schema(PyObject* capsule) noexcept:
    cdef ArrowSchema* schema = <ArrowSchema*>capsule_pointer(capsule, SCHEMA_NAME)
    if schema.release:
        schema.release(schema)
    deallocate(schema)


cdef object new_capsule(const char* name, size_t size, void (*drop)(PyObject*) noexcept):
    """Of a struct that is all zeros."""
    cdef void* memory = allocate_zeros(1, size)
    try:
        return PyCapsule_New(memory, name, <void (*)(object) noexcept>drop)
    except MemoryError:
        deallocate(memory)
        raise


def schema_capsule(type: ArrowType) -> object:
    """What __arrow_c_schema__ returns."""
    capsule = new_capsule(SCHEMA_NAME, sizeof(ArrowSchema), drop_schema)
    fill_schema(<ArrowSchema*>PyCapsule_GetPointer(capsule, SCHEMA_NAME), type)
    return capsule


def stream_capsule(type: ArrowType, arrays: Iterable[Array]) -> object:
    """What __arrow_c_stream__ returns. The arrays are asked for as they are read."""
    cdef Feed feed = Feed()
    feed.state.feed = <PyObject*>feed
    feed.type, feed.arrays = type, iter(arrays)
    capsule = new_capsule(STREAM_NAME, sizeof(ArrowArrayStream), drop_stream)
    cdef ArrowArrayStream* stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, STREAM_NAME)
    stream[0] = ArrowArrayStream(get_schema, get_next, get_last_error, release_stream, &feed.state)
    Py_INCREF(feed)
    return capsule
