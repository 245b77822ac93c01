"""Applying the rules to a column's pieces: which rows are null, which do not fit, and why."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cybytepool.arrow import decoding, kinds
from cybytepool.arrow.arrays import Mask
from cybytepool.columns import chunk, objects, rules
from cybytepool.columns.forms import Form
from cybytepool.columns.pieces import Piece, Scaled, either
from cybytepool.runtime.arguments import shown
from cybytepool.runtime.exceptions import InexactError


class Verdict:
    """On `size` rows. `subject` gives what a message calls each."""

    nulls: Mask | None = None
    unfit: Mask | None = None
    _objects: dict[int, Any] | None = None

    def __init__(self, form: Form, size: int, subject: Callable[[int], str]) -> None:
        self.form, self.size, self.subject = form, size, subject
        self._faults: dict[int, tuple[Piece, int]] = {}  # each piece's first, by its row

    def take_pieces(self, found: list[Piece]) -> list[Any]:
        """Return the items of each that has any: a Chunk, or integers that have their bits."""
        chunks, start = [], 0
        for piece in found:
            if piece.size:
                chunks.append(self._take(piece, range(start, start + piece.size)))
            start += piece.size
        return chunks

    def take_objects(self, given: dict[int, Any]) -> Iterator[tuple[int, int]]:
        """Yield each number's row and bits. Every string or decimal that fits had a short cut."""
        self._objects = given
        for rows, piece in objects.pieces_in(given):
            if isinstance(items := self._take(piece, rows), np.ndarray):
                yield from zip(rows.tolist(), items.astype(np.uint64).tolist(), strict=True)
            elif (marked := either(self.nulls, self.unfit)) is None or not marked[rows].all():
                raise TypeError(f"{self.subject(rows[0])} cannot be read: convert it first")

    def _take(self, piece: Piece, rows: Any) -> Any:
        """One object of the wrong kind does not fit. A whole column of it is a mistake, and so is
        a time that would fit if its zone were known.
        """
        form, missing = self.form, piece.missing
        if piece.kind == kinds.NULLS:
            missing = np.ones(piece.size, bool)
        elif piece.kind == kinds.FLOATS and form.kind != kinds.FLOATS:
            missing = either(missing, np.isnan(piece.items))
        piece, rule = piece._replace(missing=missing), rules.rule_for(form, piece)
        if rule is not None:
            items, unfit = rule(piece.items, form)
        else:
            is_string = form.dtype in (str, bytes)
            items = chunk.blanks(piece.size) if is_string else np.zeros(piece.size, np.uint8)
            unfit = np.ones(piece.size, bool)
        unfit = either(unfit if missing is None or unfit is None else unfit & ~missing)
        is_ambiguous = (piece.kind, form.kind) == (kinds.NAIVE, kinds.ZONED)
        if rule is None and (self._objects is None or is_ambiguous) and unfit is not None:
            raise self._error_for(rows[at := int(unfit.argmax())], piece, at)
        if missing is not None and form.gap is not None:
            items = np.where(missing, np.uint64(form.gap), items.astype(np.uint64))
        elif form.is_nullable:
            self.nulls = self._marked(self.nulls, rows, missing)
        else:
            unfit = either(unfit, missing)
        if unfit is not None:
            self.unfit = self._marked(self.unfit, rows, unfit)
            self._faults[rows[unfit.argmax()]] = piece, int(unfit.argmax())
        return items

    def _marked(self, whole: Mask | None, rows: Any, mask: Mask | None) -> Mask | None:
        if mask is not None:
            whole = np.zeros(self.size, bool) if whole is None else whole
            whole[slice(rows.start, rows.stop) if type(rows) is range else rows] = mask
        return whole

    def error(self) -> Exception:
        """For the first row that does not fit."""
        return self._error_for(row := min(self._faults), *self._faults[row])

    def _error_for(self, row: int, piece: Piece, at: int) -> Exception:
        form, kind, subject = self.form, piece.kind, self.subject(int(row))
        if piece.missing is not None and piece.missing[at]:
            return TypeError(f"{subject} is missing")
        item = _item_at(piece, at)
        if self._objects is not None:
            given = self._objects[row]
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
            return TypeError(f"{subject}: it must be {form}, not {item.dtype}")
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
    **dict.fromkeys(["bool", kinds.BOOLS], ": if this is a mask, pass the items that it picks"),
}


def _item_at(piece: Piece, at: int) -> Any:
    items = piece.items
    if isinstance(items, chunk.Chunk):
        string = items.string_at(at)
        return string.decode(errors="replace") if piece.kind == kinds.TEXT else string
    if isinstance(items, Scaled):
        return decoding.decimals(items.integers[at : at + 1], items.scale)[0]
    return None if items is None else items[at]
