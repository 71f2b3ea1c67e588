"""The caller's own reference, which edgepad echoes and never interprets."""

MAX_REF_LENGTH = 128
REF_RULE = f"ref must be 1 to {MAX_REF_LENGTH} printable characters"


def is_ref(text: str) -> bool:
    return 0 < len(text) <= MAX_REF_LENGTH and text.isprintable()
