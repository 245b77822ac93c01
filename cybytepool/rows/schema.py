"""A MultiMap's types: as they are given, as they are shown, and as they are stored."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from cybytepool.arrow import arrays
from cybytepool.arrow.arrays import STRUCT, ArrowType
from cybytepool.arrow.capsules import schema_capsule, type_of
from cybytepool.columns.forms import Form

Fields: TypeAlias = list[tuple[str | None, Form]]  # a lone one has no name
State: TypeAlias = dict[str, Any]  # what a field has learned from its rows

MEANINGFUL = (b"ARROW:extension:", b"_PL_ENUM")  # keys of metadata that change a type
TYPE_NAME = re.compile(r"[a-z]+[0-9]*(\[\w+\])?")


@dataclass(frozen=True, repr=False)
class ArrowField:
    """A type that was given as Arrow's. pyarrow.field() takes it, and so does MultiMap."""

    _type: ArrowType

    def __arrow_c_schema__(self) -> object:
        return schema_capsule(self._type)

    def __repr__(self) -> str:
        return f"<ArrowField: {_described(self._type)}>"


def _resolved(given: Any) -> Any:
    return type_of(given) if hasattr(type(given), "__arrow_c_schema__") else given


def _types_in(given: Any, left_out: list[str]) -> Any:
    if type(given) in (type, str):  # the usual ones, for which the tests below are slow
        return given
    found = _resolved(given)
    if isinstance(found, Mapping):
        return {name: _resolved(each) for name, each in found.items()}
    if not isinstance(found, ArrowType) or found.format != STRUCT or found.name:
        return found
    for name, count in Counter(child.name for child in found.children).items():
        if count > 1:
            raise TypeError(f"the schema has {count} fields named {name!r}")
    return {child.name: child for child in found.children if child.name not in left_out}


def types_in(key: Any, value: Any) -> tuple[Any, Any]:
    """Each is one type or a dict of them, and Arrow's are read."""
    key = _types_in(key, [])
    names = list(key) if isinstance(key, dict) else [key.name] if isinstance(key, ArrowType) else []
    return key, _types_in(value, [name for name in names if name])


def shown(form: Form) -> Any:
    return form.dtype if form.declared is None else ArrowField(form.declared)


def _described(type: ArrowType) -> str:
    """What it holds, whatever the layout."""
    extension = [value for key, value in type.metadata if key.startswith(MEANINGFUL)]
    if type.dictionary is not None:
        order = "ordered " if type.flags & arrays.ORDERED else ""
        name = f"{order}categories of {_described(type.dictionary)} in {type.dtype} codes"
    elif type.format.startswith("d:"):
        name = f"decimal{type.decimal[:2]}"
    elif type.format.startswith("w:"):
        name = f"{type.format[2:]} bytes"
    elif type.format in arrays.TIMES_OF_DAY:
        name = f"{type} in {arrays.TIMES_OF_DAY[type.format]}"
    else:
        name = "dates in ms" if type.format == arrays.DATE64 else str(type)
    zone = f" in {type.format[4:]}" if type.has_zone else ""
    return f"{name}{zone}{f' as {extension}' if extension else ''}"


def described(form: Form, is_key: bool = False) -> str:
    """Two types can be merged if this is the same."""
    if form.declared is None:
        return str(form.dtype.__name__ if form.dtype in (str, bytes) else form.dtype.name)
    is_required = not is_key and not form.declared.flags & arrays.NULLABLE
    return f"Arrow's {_described(form.declared)}{', never null' if is_required else ''}"


def check_merge(ours: Fields, theirs: Fields, part: str) -> None:
    """The order of a key's fields matters, and that of a value's does not."""
    is_key = part == "key"
    our_types, their_types = (
        {name: described(form, is_key) for name, form in fields} for fields in (ours, theirs)
    )
    names = [list(types) if is_key else set(types) for types in (our_types, their_types)]
    if names[0] != names[1]:
        raise TypeError(
            f"cannot merge a MultiMap of {part}s with the fields {[*filter(None, their_types)]} "
            f"into one with {[*filter(None, our_types)]}"
        )
    for name, type in their_types.items():
        if type != our_types[name]:
            subject = part if name is None else f"{part}[{name!r}]"
            raise TypeError(
                f"cannot merge a MultiMap of another type: its {subject} is {type}, "
                f"and not {our_types[name]}"
            )


# As JSON. docs/files.md has the format.


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: Any) -> Any:
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def _stored_type(type: ArrowType) -> State:
    dictionary = type.dictionary and _stored_type(type.dictionary)
    parts = "format", "name", "flags", "metadata"
    return {**{part: getattr(type, part) for part in parts}, "dictionary": dictionary}


def stored_fields(fields: Fields) -> list[str]:
    """Each is an object that lacks its state and its closing brace."""
    types = [_stored_type(it.declared) if it.declared else described(it) for _, it in fields]
    return [
        json.dumps({"name": name, "type": type}, default=_text)[:-1]
        for (name, _), type in zip(fields, types, strict=True)
    ]


def _parse_type(stored: Any) -> Any:
    match stored:
        case str() if TYPE_NAME.fullmatch(stored):
            return stored
        case {"format": str(format), "name": str(name), "flags": int(flags)} if 0 <= flags < 8:
            entries = stored["dictionary"] and _parse_type(stored["dictionary"])
            pairs = [(bytes(_bytes(key)), bytes(_bytes(item))) for key, item in stored["metadata"]]
            if entries is None or isinstance(entries, ArrowType):
                return ArrowType(format, (), entries, name, flags, tuple(pairs))
    raise ValueError(f"{stored!r:.60} is not a type")


def _parse_fields(fields: list[State]) -> tuple[Any, list[State]]:
    types = {field["name"]: _parse_type(field["type"]) for field in fields}
    if len(types) != len(fields):
        raise ValueError("a field is listed twice")
    states = [
        {
            "base": field["base"],
            "has_nulls": field["has_nulls"],
            "entries": [_bytes(entry) for entry in field.get("entries", ())],
        }
        for field in fields
    ]
    return types[None] if list(types) == [None] else types, states


def _from_format_1(key: str, fields: list[Any]) -> State:
    keys, values = (
        [{"name": name, "type": type, "base": base, "has_nulls": False} for name, type, base in it]
        for it in ([[None, key, 0]], fields)
    )
    return {"key": keys, "value": values}


def parse(data: bytes) -> list[tuple[Any, list[State]]]:
    """The types of the key and of the value, each with the states of its fields."""
    schema = json.loads(data)
    schema = _from_format_1(*schema) if isinstance(schema, list) else schema
    try:
        return [_parse_fields(schema[part]) for part in ("key", "value")]
    except KeyError as error:
        raise ValueError(f"its schema has no {error}") from None
