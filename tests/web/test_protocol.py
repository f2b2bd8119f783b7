import asyncio

import pytest
import uvicorn
from uvicorn.server import ServerState

from app.web.protocol import Protocol

HEAD = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n"


class Wire(asyncio.Transport):
    def __init__(self):
        super().__init__()
        self.written, self.closed = [], False

    def write(self, content):
        assert not self.closed
        self.written.append(content)

    def close(self):
        self.closed = True

    def is_closing(self):
        return self.closed

    def pause_reading(self):
        pass

    resume_reading = pause_reading


def writes(*packets, answer=b"ok"):
    async def app(scope, receive, send):
        await receive()
        headers = [(b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    async def run():
        state, wire = ServerState(), Wire()
        protocol = Protocol(uvicorn.Config(app, log_config=None, access_log=False), state, {})
        protocol.connection_made(wire)
        for packet in packets:
            protocol.data_received(packet)
            await asyncio.sleep(0)
        while state.tasks:
            await asyncio.sleep(0)
        return wire.written

    return asyncio.run(run())


@pytest.mark.parametrize("answer", [b"ok", b"", b"HTTP/1.1 200 in a body"])
def test_each_answer_is_one_write_also_when_requests_are_pipelined(answer):
    assert writes(b"GET / HTTP/1.1\r\n\r\n" * 2, answer=answer) == [HEAD % len(answer) + b"\r\n" + answer] * 2


def test_an_answer_without_a_body_is_not_held_back():
    assert writes(b"HEAD / HTTP/1.1\r\n\r\n") == [HEAD % 2 + b"\r\n"]
    assert writes(b"HEAD / HTTP/1.1\r\nconnection: close\r\n\r\n") == [HEAD % 2 + b"connection: close\r\n\r\n"]


def test_a_caller_who_waits_for_leave_to_send_gets_it_at_once():
    asking = b"POST / HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n"
    assert writes(asking, b"{}") == [b"HTTP/1.1 100 Continue\r\n\r\n", HEAD % 2 + b"\r\nok"]
