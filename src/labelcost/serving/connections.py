"""Two things that uvicorn leaves undone: a limit on headers, and letting a refused client finish sending."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from labelcost.serving import limits

_QUIET_SECONDS = 1.0


class BoundedProtocol(HttpToolsProtocol):
    """httptools serves twice as many small requests as h11, but keeps headers of any size."""

    _n_kept = 0  # Bytes since the last piece of a body or the end of a request.

    def data_received(self, data: bytes) -> None:
        self._n_kept += len(data)
        super().data_received(data)
        if self._n_kept > limits.HEADER_CHARACTERS:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._n_kept = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._n_kept = 0
        super().on_message_complete()


def lingering(app: ASGIApp) -> ASGIApp:
    """A connection that is closed while its client is sending is reset, and the client never sees the refusal.

    So what is left of the body is discarded first, as uvicorn does itself on a connection that stays open.
    """

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        is_sending = True

        async def watched() -> Message:
            nonlocal is_sending
            message = await receive()
            is_sending = message.get("more_body", False)
            return message

        async def delayed(message: Message) -> None:
            if is_sending and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with suppress(TimeoutError):
                    async with asyncio.timeout(limits.PATIENCE):
                        while is_sending:
                            await asyncio.wait_for(watched(), _QUIET_SECONDS)
                message = {"type": "http.response.body"}
            await send(message)

        closes = any(name == b"connection" and value.lower() == b"close" for name, value in scope["headers"])
        await (app(scope, watched, delayed) if closes or scope["http_version"] == "1.0" else app(scope, receive, send))

    return wrapped
