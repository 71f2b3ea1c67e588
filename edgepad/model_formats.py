"""How the stored formats of a model folder differ from the spec that the runtime holds."""

from typing import Any

import msgspec

Fields = dict[str, Any]

# Format 1 has no inspector. It learnt from noisy eyes, and reads a print's dots as noise.
_GATES_OF_FORMAT_1 = {
    **dict.fromkeys(
        ("max_clipped", "max_haze", "max_live_haze", "max_gaze", "max_tilt", "max_paint"), 1.0
    ),
    "min_scanned_radius": 7.0,
    "accuse_from": {"noisy": 0.9},
}


def from_format_1(fields: Fields) -> Fields:
    gates = fields.get("gates")
    return fields | {"gates": _GATES_OF_FORMAT_1 | gates} if isinstance(gates, dict) else fields


def as_format_1(fields: Fields) -> Fields:
    """Without what was added on reading, so that the model keeps the name that logs give it."""
    added = _GATES_OF_FORMAT_1.items()
    gates = dict(gate for gate in fields["gates"].items() if gate not in added)
    newer = [key for key in ("inspector", "opinion", "lineage", "terms") if not fields[key]]
    return {key: value for key, value in fields.items() if key not in newer} | {"gates": gates}


def split_heads(fields: Fields) -> bytes:
    """Take the last layers out of `fields`, as the content of a file of their own."""
    owners = _owners(fields).items()
    return msgspec.msgpack.encode({name: owner.pop("head") for name, owner in owners})


def join_heads(fields: Fields, content: bytes) -> None:
    heads = msgspec.msgpack.decode(content, type=Fields)
    for name, owner in _owners(fields).items():
        owner["head"] = heads.get(name)


def _owners(fields: Fields) -> dict[str, Fields]:
    opinion = fields.get("opinion")
    return {"classifier": fields} | ({"opinion": opinion} if isinstance(opinion, dict) else {})
