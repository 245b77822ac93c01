"""A MultiMap's types: as they are given, as they are shown, and as they are stored."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from cybytepool.arrow.arrays import STRUCT, ArrowType
from cybytepool.arrow.capsules import schema_capsule, type_of
from cybytepool.columns.forms import Form

Fields: TypeAlias = list[tuple[str | None, Form]]  # a lone one has no name
State: TypeAlias = dict[str, Any]  # what a field has learned from its rows

TYPE_NAME = re.compile(r"[a-z]+[0-9]*(\[\w+\])?")


@dataclass(frozen=True, repr=False)
class ArrowField:
    """A type that was given as Arrow's. pyarrow.field() takes it, and so does MultiMap."""

    _type: ArrowType

    def __arrow_c_schema__(self) -> object:
        return schema_capsule(self._type)

    def __repr__(self) -> str:
        return f"<ArrowField: {self._type}>"


def _resolved(given: Any) -> Any:
    return type_of(given) if hasattr(type(given), "__arrow_c_schema__") else given


def _types_in(given: Any, left_out: list[str]) -> Any:
    if type(given) in (type, str):  # the usual ones, for which the tests below are slow
        return given
    found = _resolved(given)
    if isinstance(found, Mapping):
        return {name: _resolved(each) for name, each in found.items()}
    is_field = type(given).__name__.endswith("Field")  # a schema's root may have a name too
    if not isinstance(found, ArrowType) or found.format != STRUCT or is_field:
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


def are_alike(ours: Fields, theirs: Fields, is_exact: bool) -> bool:
    """Whether they hold the same. Unless that must be exact, a value's fields may be in another
    order, and it does not matter whether a key is nullable.
    """

    def types(fields: Fields) -> list[Any]:
        found = [
            (name, str(it), it.declared is None, it.is_nullable and (is_exact or not it.is_key))
            for name, it in fields
        ]
        return found if is_exact or ours[0][1].is_key else sorted(found)

    return types(ours) == types(theirs)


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
    types = [_stored_type(it.declared) if it.declared else str(it) for _, it in fields]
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
            "ranks": field.get("ranks", range(len(field.get("entries", ())))),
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


def parse(data: bytes) -> list[Any]:
    """The types of the key and of the value, with their fields' states; and the null key's id."""
    schema = json.loads(data)
    schema = _from_format_1(*schema) if isinstance(schema, list) else schema
    try:
        return [*(_parse_fields(schema[it]) for it in ("key", "value")), schema.get("null_key", -1)]
    except KeyError as error:
        raise ValueError(f"its schema has no {error}") from None
