"""Python values as the JSON text that the gate judges."""

import dataclasses
import json
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from os import PathLike, fspath
from typing import Any
from uuid import UUID

_plain = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(arguments: object) -> str | None:
    """The JSON text, or None if some value has no form that shows all of it."""
    try:
        try:
            return _plain(arguments)
        except TypeError:
            return _text(arguments)
    except (TypeError, ValueError, RecursionError):
        return None


def _text(value: Any) -> str:
    # The gate's parser refuses what is not JSON, such as NaN or a repeated key.
    match value:
        case None | str() | int() | float():
            return json.dumps(value)
        case Mapping():
            members = (f"{_key(key)}:{_text(member)}" for key, member in value.items())
            return "{" + ",".join(members) + "}"
        case list() | tuple():
            return "[" + ",".join(map(_text, value)) + "]"
        case set() | frozenset():
            return "[" + ",".join(sorted(map(_text, value))) + "]"
        case Decimal():
            return str(value)
    return _text(_simpler(value))


def _key(key: object) -> str:
    text = _text(key)
    return text if text.startswith('"') else json.dumps(text)


def _simpler(value: Any) -> object:
    match value:
        case Enum():
            return value.value
        case PathLike():
            return fspath(value)
        case date() | time():
            return value.isoformat()
        case UUID() | IPv4Address() | IPv6Address() | IPv4Network() | IPv6Network():
            return str(value)
    # Pydantic's types are known by their attributes, since it may not be installed. A model's
    # fields are read as the tool would read them: its serializers could hide or change them.
    if getattr(value, "__pydantic_root_model__", False):
        return value.root
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_fields_set"):
        return dict(value)
    if hasattr(value, "unicode_string"):
        return str(value)
    raise TypeError
