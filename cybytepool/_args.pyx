"""Every check and conversion of a Python argument, and the arrays that calls return."""

from cpython.buffer cimport (
    PyBUF_WRITABLE, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.memoryview cimport PyMemoryView_FromObject, PyMemoryView_GET_BUFFER
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.ref cimport Py_DECREF, PyObject
from libc.stdint cimport INT64_MAX

from cybytepool.core.arrays cimport MAX_STREAM_ID, OFFSET, STREAM_ID, VALUE, out_of_range
from cybytepool.core.errors cimport memory_error
from cybytepool.core.interpreter cimport ALLOCATING_COLLECTS, allow_collection, defer_collection
from cybytepool.core.pacing cimport OBJECT_WORK, Pacer, new_pacer, pace_with_gil
from cybytepool.core.pool cimport BYTE_BLOCK_SIZE

import re
from collections.abc import Mapping, Set

import numpy as np


cdef extern from "Python.h":
    PyObject* try_new_bytes "PyBytes_FromStringAndSize" (const char* data, Py_ssize_t size)

cdef object FIELD_NAMES = re.compile(":[^:]*:")  # in the format of a buffer of structs


cdef str noun(Role role):
    return "id" if role == STREAM_ID else "value" if role == VALUE else "offset"


cdef int refuse_type(object value, str name) except -1:
    raise TypeError(f"{name} must be an integer, not {type(value).__name__} ({value!r:.40})")


cdef inline long long as_long(object value, str name, int* overflow) except? -1:
    if type(value) is not int and not PyIndex_Check(value):
        refuse_type(value, name)
    return PyLong_AsLongLongAndOverflow(value, overflow)


cdef int64_t as_index(object value, str name) except? -1:
    """An address, length or id, whose range the callee checks."""
    cdef int overflow
    cdef int64_t index = as_long(value, name, &overflow)
    if overflow:
        raise IndexError(f"{name} is {value}, far outside any pool")
    return index


cdef int64_t as_size(object value, str name) except -1:
    cdef int overflow
    cdef int64_t size = as_long(value, name, &overflow)
    if size < 0:
        raise ValueError(f"{name} is {value}; it must be from 0 to 2**63 - 1")
    return size


cdef int64_t as_limit(object size) except -1:
    """The size given to a file's read(), for which None or a negative one means all."""
    cdef int64_t limit = -1 if size is None else as_index(size, "size")
    return INT64_MAX if limit < 0 else limit


cdef int64_t as_signed(object value) except? -1:
    cdef int overflow
    cdef int64_t signed_value = as_long(value, "value", &overflow)
    if overflow:
        raise OverflowError(f"value is {value}; it must be from -2**63 to 2**63 - 1")
    return signed_value


cdef uint64_t as_unsigned(object value, Role role, int64_t index=-1) except? 1:
    """A stream id, vint or offset: a lone one, or item `index` of a batch."""
    cdef int overflow
    if type(value) is not int:
        if not PyIndex_Check(value):
            refuse_type(value, noun(role) if index < 0 else f"{noun(role)}s[{index}]")
        value = PyNumber_Index(value)
    cdef int64_t small = PyLong_AsLongLongAndOverflow(value, &overflow)
    if small >= 0 and (role != STREAM_ID or small <= MAX_STREAM_ID):
        return small
    if overflow <= 0 or role == STREAM_ID or role == OFFSET or value >> 64:
        raise out_of_range(role, value, index)
    return value


cdef object plain_view(object data):
    if not PyObject_CheckBuffer(data):
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__}")
    view = PyMemoryView_FromObject(data)
    cdef const char* format = PyMemoryView_GET_BUFFER(view).format
    if format[0] != b"B" and "O" in FIELD_NAMES.sub("", view.format):
        raise TypeError("a buffer of Python objects is not a bytes-like object")
    return view


cdef object as_bytes(object data, Span* span):
    cdef Py_buffer* buffer
    if type(data) is not bytes:
        data = plain_view(data)
        buffer = PyMemoryView_GET_BUFFER(data)
        # A small read-only buffer may be a view of the very block about to be written.
        if data.c_contiguous and not (buffer.readonly and buffer.len <= BYTE_BLOCK_SIZE):
            span[0] = Span(<const uint8_t*>buffer.buf, buffer.len)
            return data
        data = data.tobytes()
    span[0] = Span(<const uint8_t*>PyBytes_AS_STRING(data), PyBytes_GET_SIZE(data))
    return data


cdef object as_writable(object out, Span* span):
    view = plain_view(out)
    if view.readonly or not view.c_contiguous:
        raise TypeError(f"this {type(out).__name__} is not a writable, contiguous buffer")
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    span[0] = Span(<const uint8_t*>buffer.buf, buffer.len)
    return view


cdef object array_from_items(object items, Role role):
    """Convert item by item: NumPy would turn a list that mixes 1 and 2**63 into floats."""
    cdef uint64_t* out
    cdef Pacer pacer = new_pacer()
    cdef int64_t count = 0
    if isinstance(items, (str, Mapping, Set)) or not np.iterable(items):
        raise TypeError(f"{noun(role)}s must be integers in a list or array, not {items!r:.40}")
    cdef int64_t capacity = len(items) if hasattr(items, "__len__") else 0
    array = new_array(capacity, np.uint64, &out)
    for item in items:
        pace_with_gil(&pacer, OBJECT_WORK)
        if count == capacity:
            capacity = 2 * capacity + 16
            array, full = new_array(capacity, np.uint64, &out), array
            array[:count] = full
        out[count] = as_unsigned(item, role, count)
        count += 1
    return array[:count]


cdef object as_array(object items, Role role):
    name = f"{noun(role)}s"
    if hasattr(getattr(items, "type", None), "index_type"):
        items = items.cast(items.type.value_type)  # an Arrow dictionary would lose its nulls
    array = np.asanyarray(items if hasattr(items, "__array__") else memoryview(items))
    if array.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not {array.ndim}")
    if hasattr(array, "mask") and np.any(array.mask):
        raise TypeError(f"{name}[{np.argmax(array.mask)}] is missing")
    if array.dtype.kind == "O" or array.size == 0:
        return array_from_items(array, role)
    if array.dtype.kind not in "iu":
        at = np.argmax(array != np.trunc(array)) if array.dtype.kind == "f" else 0
        found = array[at] if array[at] == array[at] else "missing"
        raise TypeError(f"{name} must be integers, not {array.dtype}: {name}[{at}] is {found}")
    return np.require(array, array.dtype.newbyteorder("="), ["ALIGNED", "ENSUREARRAY"])


cdef object as_ints(object items, Role role, Ints* ints):
    if type(items) is np.ndarray and is_plain(items):
        array = items
    elif hasattr(items, "__array__") or PyObject_CheckBuffer(items):
        array = as_array(items, role)
    else:
        array = array_from_items(items, role)
    view = PyMemoryView_FromObject(array)
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(view)
    ints[0] = Ints(
        <const char*>buffer.buf, buffer.shape[0], buffer.strides[0], <int>buffer.itemsize,
        array.dtype.kind == "i",
    )
    return view


cdef bint is_plain(object array) except -1:
    dtype = array.dtype
    return array.ndim == 1 and dtype.kind in "iu" and dtype.isnative and array.flags.aligned


cdef bytes new_bytes(int64_t size, uint8_t** data):
    """Bytes to fill."""
    cdef PyObject* made = try_new_bytes(NULL, size)
    if made == NULL:
        memory_error(size)
    result = <bytes>made
    Py_DECREF(result)
    data[0] = <uint8_t*>PyBytes_AS_STRING(result)
    return result


cdef object new_array(int64_t size, object dtype, void* pointer):
    """An array to fill. The address of its items is stored in the pointer at `pointer`."""
    cdef Py_buffer buffer
    cdef bint deferred = ALLOCATING_COLLECTS and defer_collection()
    array = np.empty(size, dtype)
    allow_collection(deferred)
    PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE)
    (<void**>pointer)[0] = buffer.buf
    PyBuffer_Release(&buffer)
    return array


cdef tuple pair(object first, object second):
    cdef bint deferred = ALLOCATING_COLLECTS and defer_collection()
    result = first, second
    allow_collection(deferred)
    return result


cdef object as_integer_dtype(object dtype):
    dtype = np.dtype(dtype)
    if dtype.kind not in "iu" or not dtype.isnative:
        raise TypeError(f"dtype must be an integer type in native byte order, not {dtype}")
    return dtype


cdef int note_written(object error, int64_t written) except -1:
    """Record how far a batch got, on whatever exception stopped it."""
    vars(error)["written"] = written
    return 0


cdef int add_note(object error, str note) except -1:
    """error.add_note(), which a frozen exception would refuse."""
    vars(error).setdefault("__notes__", []).append(note)
    return 0
