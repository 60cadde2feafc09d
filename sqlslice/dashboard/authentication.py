"""Checks each request's host, origin and access token, since the page shows rows and spends money."""

import hashlib
import hmac
import ipaddress
import secrets
from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from flask import Flask, Response, request

from sqlslice.errors import OptionError

MIN_TOKEN_LENGTH = 16
_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Referrer-Policy": "same-origin"}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def access_token(given: str | None) -> str:
    """A random one, unless one is given."""
    if given is not None and len(given) < MIN_TOKEN_LENGTH:
        raise OptionError(
            f"The access token is too short: it has {len(given)} characters; expected at least "
            f"{MIN_TOKEN_LENGTH}. Give a longer one, or none to get a random one."
        )
    return given or secrets.token_hex(24)


def protect(server: Flask, host: str, token: str, script_hashes: Sequence[str]) -> None:
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(script_hashes)}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    )

    def admit() -> Response | None:
        # On other addresses the machine's names are unknown; there a foreign name lacks the token's cookie.
        if is_loopback(host) and not is_loopback(_host_name()):
            return _refusal("This host name is not the dashboard's. Open the address that it printed.")
        if _comes_from_elsewhere():
            return _refusal("The dashboard answers only its own page. Open the address that it printed.")
        return _check_token(token)

    def restrict(response: Response) -> Response:
        response.headers.update({**_HEADERS, "Content-Security-Policy": policy})
        return response

    server.before_request_funcs.setdefault(None, []).insert(0, admit)
    server.after_request(restrict)


def _host_name() -> str | None:
    try:
        return urlsplit(f"//{request.headers.get('Host', '')}").hostname
    except ValueError:
        return None


def _comes_from_elsewhere() -> bool:
    headers = request.headers
    own = (None, *(f"{scheme}://{headers.get('Host')}" for scheme in ("http", "https")))
    follows_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
    is_foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not follows_link
    return is_foreign or headers.get("Origin") not in own


def _check_token(token: str) -> Response | None:
    secret = _digest(token)
    cookie = f"sqlslice_{_digest(request.host)[:8]}"  # cookies ignore ports, so each port has its own
    # A token is pasted as it is, so its +, & and % may or may not be encoded.
    pasted = request.query_string.decode(errors="replace").removeprefix("token=")
    spellings = (request.args.get("token", ""), pasted, unquote(pasted))
    if any(hmac.compare_digest(_digest(spelling), secret) for spelling in spellings):
        response = Response(status=303, headers={"Location": "/"})
        response.set_cookie(cookie, secret, httponly=True, samesite="Lax")
        return response
    if hmac.compare_digest(request.cookies.get(cookie, "").encode(), secret.encode()):
        return None
    return _refusal(
        "The dashboard needs its access token. Open the address that it printed, with its ?token=.", 401
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _refusal(reason: str, status: int = 403) -> Response:
    return Response(reason, status, mimetype="text/plain")
