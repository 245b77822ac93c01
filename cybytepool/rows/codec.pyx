"""The fields of a MultiMap's keys or values."""

cimport cython
from libc.stdint cimport INT64_MIN, int32_t, uint8_t
from libc.string cimport memcmp, memcpy

from cybytepool.columns.batch cimport read_alone
from cybytepool.columns.column cimport Column
from cybytepool.inputs.cells cimport Cell, strings_input
from cybytepool.inputs.integers cimport integers_of
from cybytepool.inputs.packed cimport packed_free, packed_strings
from cybytepool.pool.blocks cimport Blocks
from cybytepool.rows.decoded cimport Decoded, decoded_keys
from cybytepool.rows.decoder cimport Decoder, new_decoder
from cybytepool.rows.dictionary cimport Dictionary, check_type
from cybytepool.rows.encoder cimport pack_rows, put_row, room_for_row
from cybytepool.rows.fields cimport CODE, FLOAT, SIGNED, STRING, TIME, UNSIGNED, WIDE
from cybytepool.runtime.arguments cimport as_bytes
from cybytepool.runtime.arrays cimport items_of, new_bytes
from cybytepool.runtime.interpreter cimport call_library
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate, deallocate
from cybytepool.runtime.pacing cimport ITEM_WORK, Steps, in_steps, next_step, paced, run_native
from cybytepool.structs cimport int32s

from json.encoder import encode_basestring_ascii

import numpy as np

from cybytepool.columns.containers import orders_in
from cybytepool.rows import schema


cdef enum:
    NARROW_CODES = 1 << 16  # or fewer: an Arrow batch may have more keys
    SHORT_ORDER = 256       # categories
    CHECKED_KEYS = 1 << 16  # at a time


@cython.no_gc
cdef class Columns:
    def __dealloc__(self):
        deallocate(self.columns)
        packed_free(&self.packed)


@cython.no_gc
cdef class Codec(Record):
    def __init__(self, given: object, name: str, is_key: bool, Blocks blocks not None):
        cdef Dictionary dictionary
        cdef Type type
        Record.__init__(self, given, name, is_key)
        self.is_key, self.dictionaries, self.described = is_key, [], []
        self.fields = Fields(<Field*>allocate(len(self.types), sizeof(Field)), len(self.types))
        for place, type in enumerate(self.types):
            self.num_masks += type.is_nullable and type.letter != 0
            if is_category(type):
                dictionary = Dictionary(type, blocks, place)
                if not is_key or dictionary.is_ordered or dictionary.declared_codes <= NARROW_CODES:
                    self.dictionaries.append(dictionary)
                self.has_coded_numbers |= type.letter != 0
        self.clear()
        self.is_plain = not self.dictionaries and all(
            [not type.is_nullable and type.width < 0 for type in self.types]
        )

    def __dealloc__(self):
        deallocate(self.fields.items)

    cdef Columns table_of(self, list columns):
        cdef Columns table = new_columns(columns)
        table.keys = table.columns[0]
        if self.is_key and self.fields.size > 1:
            pack_table(table, self.fields)
        return table

    cdef object key_of(self, const Item* items, Item* key):
        cdef uint8_t* row
        key[0] = items[0]
        if self.fields.size == 1:
            return None
        owner = new_bytes(room_for_row(self.fields, items), &row)
        key.cell.string, key.is_null = Span(row, put_row(row, self.fields, items)), False
        return owner

    cdef Columns table_to_add(self, list columns, bint reads_whole_orders):
        """A long order that may be known already is not read whole, or each slice would cost it."""
        cdef Columns table = self.table_of([(<Column>column).checked() for column in columns])
        cdef Dictionary each
        for each in self.dictionaries:
            if each.is_ordered and each.fixed is None:
                num_known = 0 if reads_whole_orders else self.fields.items[each.place].num_codes
                is_long = range(max(table.size, SHORT_ORDER), num_known + 1).__contains__
                for order in orders_in((<Column>columns[each.place]).source, is_long):
                    table.orders.append((each, read_alone(each.type, order, None)))
        return table

    cdef int code_table(self, Columns table) except -1:
        cdef Dictionary dictionary
        cdef Column entries
        for dictionary, entries in table.orders:
            dictionary.follow(&entries.input, entries.size)
        for dictionary in self.dictionaries:
            codes = dictionary.codes_of(&table.columns[dictionary.place], table.size)
            table.owners.append(codes)
            if not self.is_key:
                table.columns[dictionary.place].numbers = integers_of(
                    int32s(<int32_t*>items_of(codes), table.size)
                )

    cdef int code_items(self, Item* items) except -1:
        cdef Dictionary dictionary
        for dictionary in self.dictionaries:
            if not items[dictionary.place].is_null:
                items[dictionary.place].cell.bits = dictionary.code_of(items[dictionary.place].cell)

    cdef void commit_categories(self, bint keeps) noexcept:
        cdef Dictionary dictionary
        for dictionary in self.dictionaries:
            if not keeps:
                dictionary.revert(self.fields.items[dictionary.place].num_codes)
            dictionary.kept_ranks = dictionary.ranks
            self.fields.items[dictionary.place].num_codes = dictionary.keys.slots.num_keys

    cdef list decode_keys(self, Keys keys, Ids ids):
        if self.fields.size == 1:
            return [decoded_keys(keys, self.types[0], ids)]
        offsets, data = keys.export(ids, NULL)
        return decode_key_rows(self, offsets, data)

    cdef int check_keys(self, Keys keys) except -1:
        """Each must be what its fields encode as, or it could not be found."""
        cdef Steps step = in_steps(0, keys.slots.num_keys, CHECKED_KEYS)
        cdef Columns table
        if self.fields.size == 1:
            return check_type(keys, self.types[0])
        while next_step(&step):
            offsets, data = keys.export(Ids(NULL, step.start, step.count), NULL)
            table = new_columns(decode_key_rows(self, call_library(offsets.copy, ()), data))
            pack_table(table, self.fields)
            if memcmp(table.packed.offsets, items_of(offsets), offsets.nbytes) or (
                memcmp(table.packed.data, items_of(data), data.nbytes)
            ):
                raise ValueError("a key is not encoded as it should be")

    cdef object arrays_of(self, list decoded, list places=None):
        cdef Py_ssize_t f
        if self.names is None:
            return (<Decoded>decoded[0]).as_array(<Type>self.types[0])
        return {
            self.names[f]: (<Decoded>decoded[f]).as_array(<Type>self.types[f])
            for f in (self.places if places is None else places)
        }

    cdef bint has_base(self, int64_t place) except -1:
        return field_of(self.types[place]).base == INT64_MIN

    cdef Codec copy(self):
        cdef Codec made = Codec.__new__(Codec)
        made.fields = Fields(<Field*>allocate(self.fields.size, sizeof(Field)), self.fields.size)
        made.dictionaries = [(<Dictionary>each).copy() for each in self.dictionaries]
        made.described = self.described
        made.adopt(self)
        return made

    cdef void adopt(self, Codec other) noexcept:
        cdef Py_ssize_t i
        if other is self:
            return
        memcpy(self.fields.items, other.fields.items, self.fields.size * sizeof(Field))
        for i in range(len(self.dictionaries)):
            (<Dictionary>self.dictionaries[i]).keys = (<Dictionary>other.dictionaries[i]).keys

    cdef int clear(self) except -1:
        cdef int64_t f
        for f in range(self.fields.size):
            self.fields.items[f] = field_of(self.types[f])
        for dictionary in self.dictionaries:
            (<Dictionary>dictionary).keys.clear()
            (<Dictionary>dictionary).ranks = (<Dictionary>dictionary).kept_ranks = None

    cdef int describe(self) except -1:
        if not self.described:  # in one step, as another thread may be here too
            self.described[:] = schema.stored_fields(self.forms())

    cdef str as_json(self):
        cdef Dictionary dictionary
        cdef Field field
        states = []
        for field in self.fields.items[: self.fields.size]:
            has_nulls = "true" if field.has_nulls else "false"
            states.append(f'"base": {<long long>field.base}, "has_nulls": {has_nulls}')
        for dictionary in self.dictionaries:
            ids = paced(range(dictionary.keys.slots.num_keys))
            entries = ", ".join([entry_as_json(dictionary, id) for id in ids])
            ranks = "null"
            if dictionary.ranks is not None:
                ranks = f"[{', '.join([f'{<long long>it}' for it in paced(dictionary.ranks)])}]"
            states[dictionary.place] += f', "entries": [{entries}], "ranks": {ranks}'
        fields = ", ".join([f"{head}, {state}}}" for head, state in zip(self.described, states)])
        return f"[{fields}]"

    cdef int restore(self, list states) except -1:
        cdef Field* field
        for place, state in enumerate(states):
            field = &self.fields.items[place]
            field.base = state["base"] if field.kind == TIME else 0
            field.has_nulls = field.is_nullable and (self.is_key or state["has_nulls"])
        for dictionary in self.dictionaries:
            restore_entries(dictionary, states[(<Dictionary>dictionary).place])
        self.commit_categories(True)


cdef bint is_category(Type type) except -1:
    return type.form.declared is not None and type.form.declared.dictionary is not None


cdef Field field_of(Type type) except *:
    if is_category(type) and not type.is_key:
        return Field(CODE, sizeof(int32_t), False, type.is_nullable, False, -1, 0, 0)
    return spelled_out(type)


cdef Field spelled_out(Type type) except *:
    cdef Field field = Field(STRING, 8, type.dtype is str, type.is_nullable, False, -1, 0, 0)
    cdef char letter = type.letter
    field.has_nulls = type.is_key and type.is_nullable
    if type.to_decimal is not None:
        field.kind, field.itemsize, field.width = WIDE, type.width, type.width
    elif not letter:
        field.width = type.width
    elif letter in b"mM" and not type.is_key:
        field.kind, field.base = TIME, INT64_MIN if letter == b"M" else 0
    else:
        field.kind = SIGNED if letter in b"imM" else FLOAT if letter == b"f" else UNSIGNED
        field.itemsize = type.itemsize
    return field


cdef str entry_as_json(Dictionary dictionary, int64_t id):
    cdef Cell entry
    dictionary.keys.get(id, &entry)
    if not dictionary.type.letter:
        text = entry.string.data[: entry.string.size].decode("utf-8", "surrogateescape")
        return encode_basestring_ascii(text)
    cdef unsigned long long bits = entry.bits
    return f"{<long long>bits}" if dictionary.type.letter == b"i" else f"{bits}"


cdef int restore_entries(Dictionary dictionary, dict state) except -1:
    cdef Cell cell
    for code, entry in enumerate(paced(state["entries"])):
        if not dictionary.type.letter:
            _owner = as_bytes(entry, &cell.string)
        else:
            cell.bits = int.__mod__(entry, 2**64)
        if dictionary.code_of(cell) != code:
            raise ValueError("a category is listed twice, or out of its order")
    check_type(dictionary.keys, dictionary.type)
    if dictionary.is_ordered and dictionary.fixed is None and state["ranks"]:
        dictionary.ranks = np.array(state["ranks"], np.int32)
        if not np.array_equal(np.sort(dictionary.ranks), np.arange(len(state["entries"]))):
            raise ValueError("its categories do not each have a rank of their own")


# Tables

cdef Columns new_columns(list columns):
    cdef Columns table = Columns.__new__(Columns)
    table.columns = <Input*>allocate(len(columns), sizeof(Input))
    table.owners, table.orders = [columns], []
    for f, column in enumerate(columns):
        if isinstance(column, Decoded):
            table.columns[f], table.size = (<Decoded>column).as_input(), len(column)
        else:
            table.columns[f], table.size = (<Column>column).input, (<Column>column).size
    return table


cdef int pack_table(Columns table, Fields fields) except -1:
    cdef int64_t work = ITEM_WORK * table.size
    run_native(work, pack_rows, &table.packed, fields, table.columns, table.size)
    table.keys = strings_input(packed_strings(&table.packed))


cdef list decode_key_rows(Codec codec, object offsets, object data):
    cdef Decoder decoder = new_decoder(codec.fields, len(data))
    cdef int64_t count = len(offsets) - 1
    cdef int64_t* ends = <int64_t*>items_of(offsets) + 1
    cdef int64_t i
    decoder.take_bytes(<uint8_t*>items_of(data), count, ends)
    for i in range(count):
        if ends[i] != i + 1:
            raise ValueError("a key is not one row")
    return decoder.finish(codec.types)
