"""Loopback stand-ins for a web server, ARCO-ERA5 and the Climate Data Store."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.weather_files import grib


@contextmanager
def serving(answer):
    """Yield the URL of a server. `answer(request)` gives a status, a body, and perhaps headers.

    A Content-Length beyond the body's makes a transfer that breaks off.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(*headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_POST = do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Folder:
    """Serves files. `failures` gives, by path, how often to answer 503 first."""

    def __init__(self, root):
        self.root, self.asked, self.failures = root, [], {}

    def __call__(self, request):
        path = request.path.partition("?")[0].lstrip("/")
        self.asked.append(path)
        if self.failures.get(path):
            self.failures[path] -= 1
            return 503, b"busy"
        file = self.root / path
        return (200, file.read_bytes()) if file.is_file() else (404, b"")


class ClimateDataStore:
    """Runs each job at its second poll. Months in `failing` fail, and `refusal` is a 403's text."""

    KEY = "dummy-token-1234"
    _NAMES = (
        ("10m_wind_gust_since_previous_post_processing", "fg10"),
        ("mean_sea_level_pressure", "msl"),
        ("total_precipitation", "tp"),
    )

    def __init__(self):
        self.requests, self.polls, self.failing = [], {}, set()
        self.refusal, self.expver, self.downloads_fail = None, "0001", False

    def __call__(self, request):
        root = f"http://{request.headers['Host']}"
        parts = request.path.partition("?")[0].strip("/").split("/")
        if parts[0] == "files":
            return (503, b"") if self.downloads_fail else (200, self._file(int(parts[1])))
        if parts[1] == "catalogue":
            return 200, {"messages": []}
        if request.headers.get("PRIVATE-TOKEN") != self.KEY:
            return 401, {"title": f"unknown token {request.headers.get('PRIVATE-TOKEN')}"}
        if parts[-1] == "execution":
            if self.refusal:
                return 403, {"title": self.refusal}
            self.requests.append(json.loads(request.body)["inputs"])
            job = f"{root}/api/retrieve/v1/jobs/{len(self.requests) - 1}"
            return 201, {"links": [{"rel": "monitor", "href": job}]}
        if parts[3] == "processes":
            return 200, {"id": parts[4]}
        job = int(parts[4])
        failed = self.requests[job]["month"][0] in self.failing
        if parts[-1] == "results":
            asset = {"href": f"{root}/files/{job}", "file:size": len(self._file(job))}
            return (400, {"title": "MARS failed"}) if failed else (200, {"asset": {"value": asset}})
        self.polls[job] = self.polls.get(job, 0) + 1
        status = "running" if self.polls[job] < 2 else "failed" if failed else "successful"
        link = {"rel": "self", "href": f"{root}/api/retrieve/v1/jobs/{job}"}
        return 200, {"status": status, "links": [link]}

    def _file(self, job):
        asked = self.requests[job]
        month = f"{asked['year'][0]}-{asked['month'][0]}"
        times = [f"{month}-{day}T{time}" for day in asked["day"] for time in asked["time"]]
        north, west, south, east = asked["area"]
        return grib(
            np.array(times, "M8[ns]"),
            [dict(self._NAMES)[name] for name in asked["variable"]],
            lats=np.arange(north, south - 0.1, -0.25),
            lons=np.arange(west, east + 0.1, 0.25),
            expver=self.expver,
        )
