"""Applying the rules to a column's pieces: which rows are null, which do not fit, and why."""

import numpy as np

from cybytepool.arrow import decoding, kinds
from cybytepool.columns import chunk, objects, rules
from cybytepool.columns.pieces import either
from cybytepool.runtime.arguments import shown
from cybytepool.runtime.exceptions import InexactError


cdef class Verdict:
    cdef readonly object nulls, unfit  # masks, or None
    cdef object form, size, name
    cdef bint is_alone  # a single value, which has no index
    cdef dict objects   # by row, if it is on those
    cdef dict faults    # by row: the first of each piece that does not fit, and its place there

    def __cinit__(self, form: Form, size: int, name: str, is_alone: bool = False):
        self.form, self.size, self.name, self.is_alone, self.faults = form, size, name, is_alone, {}

    def take_pieces(self, found: list[Piece]) -> list:
        """Return the items of each that has any: a Chunk, or integers that have their bits."""
        chunks, start = [], 0
        for piece in found:
            if piece.size:
                chunks.append(self.take(piece, range(start, start + piece.size)))
            start += piece.size
        return chunks

    def take_objects(self, given: dict) -> Iterator[tuple[int, int]]:
        """Yield each number's row and bits. Every string or decimal that fits had a short cut."""
        self.objects = given
        for rows, piece in objects.pieces_in(given):
            if isinstance(items := self.take(piece, rows), np.ndarray):
                yield from zip(rows.tolist(), items.astype(np.uint64).tolist(), strict=True)
            elif (marked := either(self.nulls, self.unfit)) is None or not marked[rows].all():
                raise TypeError(f"{shown(given[rows[0]], True)} cannot be read: convert it first")

    cdef object take(self, object piece, object rows):
        """One object of the wrong kind does not fit. A whole column of it is a mistake, and so is
        a time that would fit if its zone were known.
        """
        form, missing = self.form, piece.missing
        if piece.kind == kinds.NULLS:
            missing = np.ones(piece.size, bool)
        elif piece.kind == kinds.FLOATS and form.kind != kinds.FLOATS:
            missing = either(missing, np.isnan(piece.items))
        if (rule := rules.rule_for(form, piece)) is not None:
            items, unfit = rule(piece.items, form)
        else:
            is_string = form.dtype in (str, bytes)
            items = chunk.blanks(piece.size) if is_string else np.zeros(piece.size, np.uint8)
            unfit = np.ones(piece.size, bool)
        if missing is None and unfit is None:
            return items
        piece = piece if missing is piece.missing else piece._replace(missing=missing)
        unfit = either(unfit if missing is None or unfit is None else unfit & ~missing)
        is_ambiguous = (piece.kind, form.kind) == (kinds.NAIVE, kinds.ZONED)
        if rule is None and (self.objects is None or is_ambiguous) and unfit is not None:
            raise self.error_for(rows[unfit.argmax()], piece, unfit.argmax())
        if missing is not None and form.gap is not None:
            items = np.where(missing, np.uint64(form.gap), items.astype(np.uint64))
        elif form.is_nullable:
            self.nulls = self.marked(self.nulls, rows, missing)
        else:
            unfit = either(unfit, missing)
        if unfit is not None:
            self.unfit = self.marked(self.unfit, rows, unfit)
            self.faults[rows[unfit.argmax()]] = piece, int(unfit.argmax())
        return items

    cdef object marked(self, object whole, object rows, object mask):
        if mask is not None:
            whole = np.zeros(self.size, bool) if whole is None else whole
            whole[slice(rows.start, rows.stop) if type(rows) is range else rows] = mask
        return whole

    def error(self) -> Exception:
        """For the first row that does not fit."""
        piece, at = self.faults[min(self.faults)]
        return self.error_for(min(self.faults), piece, at)

    cdef object error_for(self, object row, object piece, object at):
        form, kind, subject = self.form, piece.kind, self.name + f"[{row}]" * (not self.is_alone)
        if piece.missing is not None and piece.missing[at]:
            return TypeError(f"{subject} is missing")
        item = item_at(piece, at)
        if self.objects is not None:
            given = self.objects[row]
            subject += f" is {shown(given, not isinstance(given, np.number | np.datetime64))}"
            kind = kind if kind in (kinds.NAIVE, kinds.ZONED) else type(given).__name__
        elif item is not None:
            subject += f" is {shown(item, isinstance(item, str | bytes))}"
            kind = str(item.dtype) if kind in (kinds.INTEGERS, kinds.FLOATS) else kind
        wants_whole = form.kind in (kinds.BOOLS, kinds.INTEGERS)
        if rules.rule_for(form, piece) is None:
            kind += f" as {piece.extension}" if piece.extension else ""
            return TypeError(f"{subject}: it must be {form}, not {kind}{HINTS.get(kind, '')}")
        if wants_whole and piece.kind == kinds.FLOATS and not rules.surely_whole(item):
            return TypeError(f"{subject}: it must be {form}, not {item.dtype}, if not surely whole")
        if piece.kind == kinds.TEXT:
            return UnicodeError(f"{subject}, which is not valid UTF-8")
        if piece.kind == kinds.BINARY:
            return ValueError(f"{subject}, of {len(item)} bytes; it must have {form.width}")
        least, most = form.bounds
        if getattr(form.dtype, "kind", "") in ("b", "i", "u") and not least <= item <= most:
            return form.out_of_range(f"{subject}; {form} holds {least} to {most}")
        return InexactError(f"{subject}, which {form} cannot hold exactly")


HINTS = {
    kinds.NAIVE: ": give it a zone, as pandas.to_datetime(times, utc=True) does",
    **dict.fromkeys(["list", kinds.LISTS], ": flatten a column of lists first"),
    **dict.fromkeys(["bool", "bool_", kinds.BOOLS], ": if it is a mask, pass the items it picks"),
}


cdef object item_at(object piece, object at):
    items = piece.items
    if isinstance(items, chunk.Chunk):
        string = items.string_at(at)
        return string.decode(errors="replace") if piece.kind == kinds.TEXT else string
    if isinstance(items, tuple):
        return decoding.decimals(items[0][at : at + 1], items[1])[0]
    return None if items is None else items[at]
