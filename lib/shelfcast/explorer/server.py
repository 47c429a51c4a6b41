"""The explorer's server. Its address holds a secret, and only that address is answered."""

import hmac
import os
import re
import secrets
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from shelfcast.errors import InputError, MissingExtra, SetupError
from shelfcast.explorer.live import Watcher
from shelfcast.output.past_runs import list_runs
from shelfcast.output.store import Store

if TYPE_CHECKING:
    from flask import Flask

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_EVERYWHERE = ("0.0.0.0", "::")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def application(store: Store, secret: str, names: Sequence[str]) -> "Flask":
    """It answers under /SECRET/, to browsers that call it by loopback or by one of the `names`."""
    from flask import Flask, abort, request

    from shelfcast.explorer.pages import pages

    app = Flask(__name__, static_folder=None)
    app.config["TRUSTED_HOSTS"] = [*_LOOPBACK, *names]
    app.register_blueprint(pages(Watcher(store)), url_prefix="/<secret>")

    @app.url_value_preprocessor
    def admit(_endpoint: str | None, values: dict[str, Any] | None) -> None:
        given = request.path.split("/")[1]
        if not hmac.compare_digest(given.encode(), secret.encode()):
            abort(403, "Open the whole address that `shelfcast serve` printed.")
        if values:
            del values["secret"]

    @app.after_request
    def guard(response: Any) -> Any:
        response.headers.update(_HEADERS)
        return response

    return app


def serve_output(store: Store, host: str, port: int, names: Sequence[str]) -> None:
    """Until it is interrupted."""
    try:
        from waitress import create_server
    except ImportError:
        raise MissingExtra("explorer", "The explorer") from None
    if host in _EVERYWHERE and not names:
        raise InputError(
            f"With --host {host}, give the --name by which browsers reach this machine."
        )
    secret = os.environ.get("SHELFCAST_SECRET") or secrets.token_urlsafe(18)
    if not re.fullmatch(r"[\w-]{16,}", secret, re.ASCII):
        raise InputError("SHELFCAST_SECRET should be at least 16 letters, digits, - or _.")
    list_runs(store)
    own = f"[{host}]" if ":" in host else host
    names = [*names, *([] if host in _EVERYWHERE else [own])]
    try:
        server = create_server(application(store, secret, names), host=host, port=port)
    except OSError as error:
        raise SetupError(f"Cannot listen on {own}:{port}: {error}. Try another --port.") from None
    print(f"http://{names[0]}:{getattr(server, 'effective_port', port)}/{secret}/", flush=True)
    print("Anyone who has this address can read the forecast. Ctrl+C stops it.", file=sys.stderr)
    server.run()
