"""Both archives, against a stand-in on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from tests.granules import segment, tile
from windthrow.engine.errors import InputError
from windthrow.pipelines import collect, download_lights, ingest_lights
from windthrow.storage import download

TOKEN = "made-up-token"
BOX = (-90, 29.9, -89.9, 30)
ONES = np.ones((4, 4))


class Archive(BaseHTTPRequestHandler):
    """NASA's catalogue under /search, and files and an S3 listing beside it."""

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query, key = dict(parse_qsl(url.query)), url.path[1:]
        server.requests.append((key, query, self.headers.get("Range")))
        if key.startswith("search/"):
            return self.reply(self.granules(), {"CMR-Hits": len(server.files)})
        if "list-type" in query:
            return self.reply(self.listing(query))
        body = server.files.get(key)
        if body is None:
            return self.reply(b"", status=404)
        if key.endswith(".h5") and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply(b"<html>Earthdata Login</html>")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        sent = len(body) // 2 if key in server.cut else None
        server.cut.discard(key)
        return self.reply(body[start:], {"ETag": '"1"'}, 206 if start else 200, sent)

    def granules(self):
        items = [
            {
                "meta": {"concept-id": key},
                "umm": {"RelatedUrls": [{"URL": link, "Type": "GET DATA"}]},
            }
            for key in self.server.files
            for link in [f"{self.server.url}/{key}"]
        ]
        return json.dumps({"items": items}).encode()

    def listing(self, query):
        keys = sorted(key for key in self.server.files if key.startswith(query["prefix"]))
        if "delimiter" in query:
            folders = sorted({key.partition("/")[0] for key in keys})
            rows = [
                f"<CommonPrefixes><Prefix>{name}/</Prefix></CommonPrefixes>" for name in folders
            ]
        else:
            sizes = (len(self.server.files[key]) for key in keys)
            rows = list(
                map(
                    "<Contents><Key>{}</Key><Size>{}</Size></Contents>".format,
                    keys,
                    sizes,
                    strict=True,
                )
            )
        first = int(query.get("continuation-token", 0))
        page = "".join(rows[first : first + 3])
        if first + 3 < len(rows):
            page += f"<NextContinuationToken>{first + 3}</NextContinuationToken>"
        space = "http://s3.amazonaws.com/doc/2006-03-01/"
        return f'<ListBucketResult xmlns="{space}">{page}</ListBucketResult>'.encode()

    def reply(self, body, headers=None, status=200, sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


@pytest.fixture
def archive(monkeypatch):
    for name in ("EARTHDATA_USERNAME", "EARTHDATA_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("EARTHDATA_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "ATTEMPTS", 1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Archive) as server:
        server.files, server.requests, server.cut = {}, [], set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def earthdata(archive, to, **options):
    nights = {"start": "2022-09-29", "end": "2022-09-30"} | options
    return download_lights("vnp46a2", bbox=BOX, **nights, to=to, endpoint=f"{archive.url}/search")


def test_black_marble_resumes_and_takes_the_newest_production(tmp_path, archive):
    large = np.ones((200, 200))
    wanted = tile(tmp_path, "2022-09-29", 2 * large, made=2)
    others = [tile(tmp_path, "2022-09-29", ONES), tile(tmp_path, "2022-09-28", ONES)]
    others.append(tile(tmp_path, "2022-09-29", ONES, collection=1, made=3))
    archive.files = {file.name: file.read_bytes() for file in (wanted, *others)}
    archive.files["VNP46A2.A2022273.h09v06.002.1.h5"] = None
    archive.cut.add(wanted.name)
    with pytest.raises(download.DownloadError):
        earthdata(archive, tmp_path / "got")
    with collect() as summary:
        files = earthdata(archive, tmp_path / "got")
        earthdata(archive, tmp_path / "got")
    counts = {"files downloaded": 1, "files listed but absent": 2, "files already there": 1}
    assert summary.counts["download lights"] == counts
    ranges = [asked for key, _, asked in archive.requests if key == wanted.name]
    assert [asked in (None, "bytes=0-") for asked in ranges] == [True, False]
    query = archive.requests[0][1]
    assert (query["short_name"], query["bounding_box"]) == ("VNP46A2", "-90.0,29.9,-89.9,30.0")
    assert (ingest_lights(files, to=tmp_path / "s").radiance == 2).all()


@pytest.mark.slow
def test_a_cluster_fetches_the_files(tmp_path, archive, scheduler):
    file = tile(tmp_path, "2022-09-29", ONES)
    archive.files = {file.name: file.read_bytes()}
    (fetched,) = earthdata(archive, tmp_path / "got", scheduler=scheduler)
    assert fetched.read() == file.read_bytes()


def test_a_bad_or_absent_token_saves_nothing_and_is_never_shown(tmp_path, archive, monkeypatch):
    file = tile(tmp_path, "2022-09-29", ONES)
    archive.files = {file.name: file.read_bytes()}
    monkeypatch.setenv("EARTHDATA_TOKEN", "expired-secret")
    with pytest.raises(download.DownloadError, match="login page") as failure:
        earthdata(archive, tmp_path / "got")
    assert "expired-secret" not in str(failure.value)
    assert list((tmp_path / "got").iterdir()) == []
    monkeypatch.delenv("EARTHDATA_TOKEN")
    with pytest.raises(InputError, match="Set EARTHDATA_TOKEN"):
        earthdata(archive, tmp_path / "got")


def test_dmsp_takes_the_segments_of_the_night_that_reach_the_box(tmp_path, archive, cli):
    gulf, asia = [-105, 0, -75, 60], [170, 0, -160, 60]
    footprints = {"F12199510042330": gulf, "F10199510050115": gulf}
    footprints |= {"F12199510050800": asia, "F12199510060115": gulf}
    for scene, box in footprints.items():
        folder = scene[:7]
        for file in segment(tmp_path, scene, ONES):
            archive.files[f"{folder}/{file.name}"] = file.read_bytes()
        item = json.dumps({"bbox": box}).encode()
        archive.files[f"{folder}/{scene}.night.OIS.vis.co.json"] = item
    command = ["download", "lights", "DMSP", "--bbox", *BOX, "--endpoint", archive.url]
    command += ["--to", tmp_path / "got"]
    code, printed = cli(*command, "--start", "1995-10-05", "--end", "1995-10-05")
    assert (code, "files downloaded: 8" in printed) == (0, True), printed
    assert {file.name[:15] for file in (tmp_path / "got").iterdir()} == set(list(footprints)[:2])
    code, printed = cli(*command, "--start", "1996-01-05", "--end", "1996-01-05")
    assert (code, "has no DMSP file" in printed) == (1, True)
