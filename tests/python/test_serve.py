"""`patchdex serve`: its API."""

import http.client
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def address(server):
    return server.address


def ask(address, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(address.split("/")[2], timeout=60)
    connection.request(method, path, body, headers)
    with connection.getresponse() as response:
        content = response.read()
        return response.status, json.loads(content) if "json" in response.getheader(
            "Content-Type"
        ) else content


def test_it_serves_only_indexed_photos_to_its_own_page(address):
    assert address.startswith("http://127.0.0.1:")
    assert ask(address, "/api/info", Host="elsewhere.example")[0] == 403
    assert ask(address, "/api/locate", "POST", b"", Origin="http://elsewhere.example")[0] == 403
    assert ask(address, "/api/photos/0", "DELETE")[0] == 405
    for path in [
        "/photos/chelsea.png",
        "/../index/patchdex.manifest",
        "/api/photos/chelsea.png/picture",
        "/api/photos/1/picture",
    ]:
        assert ask(address, path)[0] == 404
    for query in [
        "nearest?x=0&y=0&k=9999",
        "nearest?x=508&y=0",
        "nearest?x=a&y=0",
        "locate?x=0&y=0&width=600&height=9",
    ]:
        assert ask(address, f"/api/photos/0/{query}")[0] == 400
    assert ask(address, "/api/locate", "POST", bytes(33 << 20))[0] == 413
    assert ask(address, "/api/locate", "POST", b"text") == (
        400,
        {"error": "the upload is not an image"},
    )


def test_32_clients_at_once_get_the_librarys_hits(address, photos):
    def click(x):
        return [
            hit["id"] for hit in ask(address, f"/api/photos/0/nearest?x={x}&y=90&k=5")[1]["hits"]
        ]

    with ThreadPoolExecutor(32) as pool:
        found = list(pool.map(click, range(500)))
    assert (
        found
        == photos.query("photos/astronaut.png", at=[(x, 90) for x in range(500)], k=5)["id"]
        .reshape(-1, 5)
        .tolist()
    )


def hold(address, start):
    """A connection that has sent the `start` of a request."""
    host, port = address.split("/")[2].split(":")
    connection = socket.create_connection((host, int(port)))
    connection.sendall(start)
    return connection


def test_it_goes_on_answering_whatever_other_clients_do(address):
    upload = b"POST /api/locate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\nabc"
    held = [hold(address, upload) for _ in range(20)] + [hold(address, b"") for _ in range(300)]
    for _ in range(300):
        hold(address, b"GET /api/photos/0/decoded HTTP/1.1\r\nHost: localhost\r\n\r\n").close()
    assert ask(address, "/api/info", Cookie="name=Zoë".encode())[1]["photos"] == 6
    assert ask(address, "/api/photos/0")[1]["original"]
    assert ask(address, "/api/photos/0/decoded")[0] == 200
    for connection in held:
        connection.close()


def test_a_changed_file_is_marked(address):
    shutil.copy("photos/coffee.png", "photos/astronaut.png")
    assert ask(address, "/api/photos/0")[1]["file"] == "changed"


def test_an_upload_over_the_shared_budget_gets_503_and_no_broken_pipe(address: str) -> None:
    size = 32 << 20
    head = b"POST /api/locate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % size
    unfinished = [hold(address, head + bytes(size - 1)) for _ in range(8)]
    # The server may not have read all of those yet, so the excess may fall on any upload.
    statuses = [ask(address, "/api/locate", "POST", bytes(size))[0]]
    for connection in unfinished:
        with connection, http.client.HTTPResponse(connection) as response:
            connection.sendall(b"\0")
            response.begin()
            statuses.append(response.status)
    assert set(statuses) == {400, 503}
    assert ask(address, "/api/locate", "POST", bytes(size))[0] == 400
