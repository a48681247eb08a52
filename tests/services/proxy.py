"""An HTTP proxy that delays and fails requests: python proxy.py PORT UPSTREAM_PORT.

GET /_faults?delay_s=0.05&failing=0.05 sets the faults, and gives the counts since the last call.
"""

import asyncio
import json
import random
import re
import sys
from collections import Counter
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

ERRORS = {"503": "SlowDown", "500": "InternalError"}
# A lost or cut reply follows a request that the server did carry out.
FAULTS = (*ERRORS, "reset", "reply lost", "reply cut")
BUFFER_BYTES = 2**22
settings, counts, chance = {}, Counter(), random.Random(0)


def reply(status, body):
    return f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


async def relay_replies(server, client, state):
    with suppress(ConnectionError):
        while data := await server.read(BUFFER_BYTES):
            if state["fault"] == "reply cut":
                client.write(data[:-1])
            if state["fault"] in ("reply cut", "reply lost"):
                break
            client.write(data)
            await client.drain()
    client.close()


async def relay_request(reader, client, server, state):
    head = await reader.readuntil(b"\r\n\r\n")
    method, target, _ = head.decode().split(" ", 2)
    if target.startswith("/_faults"):
        client.write(reply(200, json.dumps(counts)))
        counts.clear()
        settings.clear()
        settings.update((name, float(value)) for name, value in parse_qsl(urlsplit(target).query))
        return
    if expect := re.search(rb"(?i)\r\nexpect: 100-continue", head):
        head = head.replace(expect[0], b"")
        client.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    length = re.search(rb"(?i)\r\ncontent-length: (\d+)", head)
    body = await reader.readexactly(int(length[1]) if length else 0)
    counts[method] += 1
    await asyncio.sleep(settings.get("delay_s", 0))
    failing = chance.random() < settings.get("failing", 0)
    fault = state["fault"] = chance.choice(FAULTS) if failing else None
    counts["failed"] += failing
    if fault == "reset":
        raise ConnectionResetError
    if fault in ERRORS:
        text = f"<Error><Code>{ERRORS[fault]}</Code><Message>Injected</Message></Error>"
        client.write(reply(fault, "" if method == "HEAD" else text))
    else:
        server.write(head)
        server.write(body)


async def serve(port, upstream):
    async def connection(reader, client):
        replies, server = await asyncio.open_connection("127.0.0.1", upstream, limit=BUFFER_BYTES)
        state = {"fault": None}
        back = asyncio.create_task(relay_replies(replies, client, state))
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                await relay_request(reader, client, server, state)
        server.close()
        await back

    listener = await asyncio.start_server(connection, "127.0.0.1", port, limit=BUFFER_BYTES)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*map(int, sys.argv[1:])))
