import pytest

from tests.weather_archives import serving
from windthrow.storage import download as module
from windthrow.storage.download import DownloadError, download, fetch
from windthrow.storage.location import Location

BODY = bytes(range(256)) * 1024


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(module, "FIRST_WAIT_S", 0)


class Breaking:
    """Sends at most 100 kB a reply."""

    def __init__(self):
        self.body, self.version, self.starts = BODY, '"1"', []

    def __call__(self, request):
        current = request.headers.get("If-Range") == self.version
        start = int(request.headers["Range"][6:-1]) if current else 0
        self.starts.append(start)
        headers = {"Content-Length": len(self.body) - start, "ETag": self.version}
        return 206 if current else 200, self.body[start : start + 100_000], headers


def test_a_busy_server_is_asked_again():
    replies = [(503, b""), (429, b"", {"Retry-After": "0"}), (200, b"data")]
    with serving(lambda _: replies.pop(0)) as url:
        assert fetch(url) == b"data"


def test_a_refusal_is_final_and_shows_no_credentials():
    asked = []
    with serving(lambda request: asked.append(request.path) or (403, b"no licence")) as url:
        secret = url.replace("//", "//me:secret@")
        with pytest.raises(DownloadError, match="answered 403") as caught:
            fetch(f"{secret}/a", params={"key": "secret"})
    assert asked == ["/a?key=secret"]
    assert "secret" not in str(caught.value)
    assert caught.value.reply == "no licence"


def test_a_broken_transfer_resumes(tmp_path):
    with serving(server := Breaking()) as url:
        download(url, tmp_path / "file", size=len(BODY))
    assert (tmp_path / "file").read_bytes() == BODY
    assert server.starts == sorted(set(server.starts))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize("changed", [False, True])
def test_a_later_run_resumes_only_the_same_file(tmp_path, monkeypatch, changed):
    with serving(server := Breaking()) as url:
        with monkeypatch.context() as patch:
            patch.setattr(module, "ATTEMPTS", 1)
            with pytest.raises(DownloadError, match="Try again later"):
                download(url, tmp_path / "file")
        assert not (tmp_path / "file").exists()
        if changed:
            server.body, server.version = BODY[::-1], '"2"'
        download(url, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == server.body
    assert (server.starts[1] == 0) == changed


def test_a_login_page_is_not_saved(tmp_path):
    with serving(lambda _: (200, b"<html>")) as url, pytest.raises(DownloadError, match="login"):
        download(url, tmp_path / "file", signature=b"\x89HDF")
    assert not list(tmp_path.iterdir())


def test_a_download_reaches_a_bucket(bucket):
    with serving(lambda _: (200, BODY)) as url:
        download(url, f"{bucket}/file")
    assert Location.of(f"{bucket}/file").read() == BODY


def test_a_signed_address_stays_out_of_the_debug_log(tmp_path, caplog):
    caplog.set_level("DEBUG")
    replies = [(302, b"", {"Location": "/granule?Signature=s3cret"}), (200, b"data")]
    with serving(lambda _: replies.pop(0)) as url:
        assert download(url, tmp_path / "file").read() == b"data"
    assert "/granule" in caplog.text
    assert "s3cret" not in caplog.text
