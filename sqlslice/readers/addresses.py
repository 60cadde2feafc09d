"""Tells the kinds of address apart, and keeps their secrets out of all that is shown or stored."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from sqlslice.errors import DataError, SqlsliceError

POSTGRES_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
# One keyword alone, as in host=* or service=web, is more likely a partition folder.
_KEYWORDS = r"(?s)\s*(dbname=\w+$|(?=\w+\s*=.*\s\w+\s*=)(.*\s)?(host|hostaddr|dbname|service|password)\s*=)"
_REMOTE_SCHEME = re.compile(r"(s3a?|gc?s|abfss?|az|https?)://", re.IGNORECASE)
# Patterns whose last group is a secret, and what replaces each, in this order.
_QUERY = (r"(^https?://[^?]*|^[^?]*(?=\?[\w%.-]+=))\?(.*)", r"\1")  # elsewhere, a ? may be a glob's
_CREDENTIALS = [
    (r"(?<=[?&])\w*password=([^&]*)&?", ""),
    (r"(?:^|[\s;]+)(?:\w*password|pwd)\s*=\s*('(?:\\.|[^'])*'|.*?(?=[\s;]+\w+\s*=|$))", ""),
    (r"(https?://)([^/?]*)@", r"\1"),  # the user may be a token
    (r"(://[^:/]*):(.*)@", r"\1@"),  # up to the last @, as people paste passwords without escaping them
]


def is_postgres(data: object) -> bool:
    """Whether the data is a PostgreSQL URL, or a connection string such as `host=db user=me`."""
    return isinstance(data, str) and bool(POSTGRES_SCHEME.match(data) or re.match(_KEYWORDS, data))


def is_remote(data: object) -> bool:
    """Whether the data is the URL of files in object storage or on a web server."""
    return isinstance(data, str) and bool(_REMOTE_SCHEME.match(data))


def without_password(address: str) -> str:
    """A path, URL or connection string as it may be shown or stored: with no password or signature."""
    return _split(address)[0]


def call_server(address: str, advice: str, function: Callable[..., Any], *arguments: object) -> Any:
    """Call a client library. Its error may quote the address, so it is cleaned and not chained to ours."""
    try:
        return function(*arguments)
    except SqlsliceError:
        raise
    except Exception as error:  # each client has its own classes
        reason = "it does not exist or is private" if isinstance(error, FileNotFoundError) else str(error)
    public, secrets = _split(address)
    reason = re.sub(r"https?://[^\s'\"]+", lambda url: without_password(url[0]), reason)
    # A driver cuts a password at unescaped marks, and may quote the pieces as a host or a port.
    pieces = {piece for secret in secrets for piece in (secret, *re.split(r"[@/:?&'\s]", secret))}
    for piece in sorted({*pieces, *map(unquote, pieces)} - {""}, key=len, reverse=True):
        reason = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", reason)
    reason = " ".join(re.split(r"\n(?:LINE|Query was)", reason)[0].split())[:400].rstrip(".")
    raise DataError(f"Cannot read from {public}: {reason}. {advice}")


def _split(address: str) -> tuple[str, list[str]]:
    """The address without its secrets, and those."""
    secrets = []
    for pattern, kept in [_QUERY, *_CREDENTIALS] if is_remote(address) else _CREDENTIALS:
        secrets += [found.groups()[-1] for found in re.finditer(f"(?is){pattern}", address)]
        address = re.sub(f"(?is){pattern}", kept, address)
    return address.rstrip("?&") if secrets else address, secrets
