"""How the server says no."""

import json

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Refusal(Exception):
    """Its message names the cause and the fix."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {"Content-Type": "application/json", **_HEADERS.get(status, {})}
        self.body = json.dumps({"error": message}).encode()
