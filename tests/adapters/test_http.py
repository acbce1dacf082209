"""The adapters' HTTP calls, against a server that answers as it is told to."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sayso_adapters import http

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CLOSE, HANG = b"<close>", b"<hang>"


@asynccontextmanager
async def server(*answers, tls=None, pool=None):
    """Yields a pool, the server's address, what it has heard, and an event for its first request."""
    answers, heard, connections, arrived = list(answers), [], [], asyncio.Event()

    async def serve(reader, writer):
        connections.append(writer)
        while line := await reader.readline():
            head = (line + await reader.readuntil(b"\r\n\r\n")).decode()
            body = await reader.readexactly(int(head.partition("Content-Length: ")[2].split("\r")[0] or 0))
            heard.append((connections.index(writer), head, body))
            arrived.set()
            answer = answers.pop(0)
            writer.write(answer.removesuffix(CLOSE).removesuffix(HANG))
            if answer.endswith(CLOSE):
                break
        writer.close()

    pool, scheme = pool or http.Http(), "https" if tls else "http"
    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as listening:
        try:
            yield pool, f"{scheme}://127.0.0.1:{listening.sockets[0].getsockname()[1]}", heard, arrived
        finally:
            await pool.close()


@pytest.mark.parametrize(
    "answer",
    [
        OK,
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK,
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nok" + CLOSE,
        b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok" + CLOSE,
    ],
)
async def test_every_framing_of_an_answer_is_read_and_the_next_call_works(answer):
    async with server(answer, OK) as (pool, url, heard, _):
        for _ in range(2):
            response = await pool.call("POST", f"{url}/a?b=%20", {"X-Token": "t"}, "é".encode())
            assert (response.status, response.body) == (200, b"ok")
        assert [connection for connection, _, _ in heard] == [0, answer.endswith(CLOSE)]
        _, head, body = heard[0]
        assert head.startswith(f"POST /a?b=%20 HTTP/1.1\r\nHost: {url.removeprefix('http://')}\r\n")
        assert "\r\nX-Token: t\r\n" in head and body.decode() == "é"


async def test_large_bodies_go_both_ways():
    size = 3_000_000
    async with server(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + b"y" * size) as found:
        pool, url, heard, _ = found
        assert len((await pool.call("PUT", url, {}, b"x" * size)).body) == len(heard[0][2]) == size


@pytest.mark.parametrize("answer", [CLOSE, OK[:-1] + CLOSE, b"nonsense\r\n\r\n"])
async def test_a_broken_answer_is_an_error_and_the_call_is_not_sent_again(answer):
    async with server(OK, answer, OK) as (pool, url, heard, _):
        await pool.call("POST", url, {})
        with pytest.raises(http.ERRORS) as raised:
            await pool.call("POST", url, {})
        assert http.was_sent(raised.value) and len(heard) == 2
        assert (await pool.call("GET", url, {})).body == b"ok"


async def test_a_redirect_is_returned_and_not_followed():
    async with server(b"HTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n") as found:
        pool, url, heard, _ = found
        response = await pool.call("GET", url, {})
        assert (response.status, response.headers["location"], len(heard)) == (302, "/b", 1)


@pytest.mark.parametrize("answer", [HANG, OK[:-1] + HANG])
async def test_an_answer_that_does_not_come_in_time_is_given_up(answer):
    async with server(answer, OK) as (pool, url, *_):
        with pytest.raises(TimeoutError):
            await pool.call("POST", url, {}, seconds=0.2)
        assert (await pool.call("POST", url, {})).body == b"ok"


async def test_the_connection_of_an_abandoned_call_is_not_used_again():
    async with server(HANG, OK) as (pool, url, heard, arrived):
        abandoned = asyncio.create_task(pool.call("POST", url, {}))
        await arrived.wait()
        abandoned.cancel()
        await asyncio.wait([abandoned])
        assert (await pool.call("POST", url, {})).body == b"ok"
        assert [connection for connection, _, _ in heard] == [0, 1]


@pytest.mark.parametrize("path, value", [("/a b", ""), ("/a\r\nX: y", ""), ("/\n", ""), ("/", "a\r\nX: y")])
async def test_nothing_can_add_a_line_to_the_request(path, value):
    async with server() as (pool, url, heard, _):
        with pytest.raises(ValueError, match="cannot be sent"):
            await pool.call("POST", url + path, {"X-Token": value})
        assert heard == []


async def test_a_refused_connection_sent_nothing(unused_tcp_port):
    async with server() as (pool, *_):
        with pytest.raises(http.ERRORS) as raised:
            await pool.call("POST", f"http://127.0.0.1:{unused_tcp_port}/", {})
        assert not http.was_sent(raised.value)


@pytest.fixture
def tls(tmp_path):
    """The contexts of a server on 127.0.0.1, and of a client that trusts it."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(path)
    return serving, ssl.create_default_context(cafile=path)


async def test_a_server_that_is_not_trusted_is_sent_nothing(tls):
    async with server(tls=tls[0]) as (pool, url, heard, _):
        with pytest.raises(http.ERRORS) as raised:
            await pool.call("POST", url, {"Authorization": "Bearer secret"})
        assert not http.was_sent(raised.value) and heard == []


@pytest.mark.parametrize("no_proxy, tunnels", [("", 1), ("127.0.0.1", 0)])
async def test_https_goes_through_one_tunnel_of_the_proxy_unless_exempt(tls, monkeypatch, no_proxy, tunnels):
    monkeypatch.setenv("no_proxy", no_proxy)
    asked = []

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far = await asyncio.open_connection(*asked[-1].split()[1].split(":"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far[1]), pipe(far[0], writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as proxy:
        pool = http.Http(tls[1], f"http://ana:pw@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        async with server(OK, OK, tls=tls[0], pool=pool) as (_, url, heard, _):
            for _ in range(2):
                assert (await pool.call("POST", url, {"Authorization": "Bearer secret"})).body == b"ok"
    assert len(asked) == tunnels and all("Basic YW5hOnB3" in head and "secret" not in head for head in asked)
    assert not any("YW5hOnB3" in head for _, head, _ in heard)
