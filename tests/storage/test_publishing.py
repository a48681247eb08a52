"""The ways a writer can die or collide, and what readers see then."""

import json
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from windthrow.engine.errors import BusyError, DamagedError, InputError
from windthrow.storage.location import Location
from windthrow.storage.publishing import Format, Output, Publisher, lease

WHOLE = Format(name="notes", version=1, owns=("notes",), command="notes")
GROWING = Format(name="notes", version=1, owns=("notes",), command="notes", incremental=True)


@pytest.fixture(params=["disk", "bucket"])
def target(request, tmp_path):
    return tmp_path / "out" if request.param == "disk" else request.getfixturevalue("bucket")


def note(out, name, text):
    files = {f"notes/{name}.{part}": f"{text}{part}".encode() for part in (1, 2)}
    return out.folder.piece(name, text, files)


def publish(target, form, texts):
    built = []
    with Publisher(target, form) as out:
        for name, text in texts.items():
            if not out.reuse(name, text):
                out.record(note(out, name, text))
                built.append(name)
        out.finish()
    return built


def ours(target, form):
    files = Output.open(target, form).files()
    return {file.path.removeprefix("notes/"): bytes(file.read()).decode() for file in files}


def plain(target):
    folder = Location.of(target) / "notes"
    return {name: (folder / name).read().decode() for name in folder.names()}


def expected(texts):
    return {f"{name}.{part}": f"{text}{part}" for name, text in texts.items() for part in (1, 2)}


def test_a_rerun_builds_what_changed_and_drops_what_is_no_longer_asked(target):
    assert publish(target, WHOLE, {"a": "x", "b": "x", "c": "x"}) == ["a", "b", "c"]
    assert publish(target, WHOLE, {"a": "x", "b": "y"}) == ["b"]
    assert ours(target, WHOLE) == plain(target) == expected({"a": "x", "b": "y"})
    assert len((Location.of(target) / "_windthrow/notes/records").names()) == 1
    assert (Location.of(target) / "_windthrow/notes/staged").names() == []


def test_a_replacement_is_built_aside_and_resumed(target):
    publish(target, WHOLE, {"a": "x", "b": "x"})
    with Publisher(target, WHOLE) as out:
        out.record(note(out, "a", "y"))
    assert ours(target, WHOLE) == plain(target) == expected({"a": "x", "b": "x"})
    assert publish(target, WHOLE, {"a": "y", "b": "y"}) == ["b"]
    assert plain(target) == expected({"a": "y", "b": "y"})


def test_an_unfinished_output_is_not_read(target):
    with Publisher(target, WHOLE) as out:
        out.record(note(out, "a", "x"))
    with pytest.raises(InputError, match="unfinished"):
        Output.open(target, WHOLE)


@pytest.mark.parametrize("form", [WHOLE, GROWING])
def test_a_failure_at_any_write_leaves_whole_pieces_and_a_rerun_completes(
    target, form, monkeypatch
):
    old, new = {"a": "x", "b": "x"}, {"a": "y", "b": "y", "c": "y"}
    for allowed in range(100):
        place, calls = Location.of(target) / str(allowed), []
        publish(place, form, old)

        def failing(original, calls=calls, allowed=allowed):
            def call(self, *arguments, **options):
                if "/lease/" in self.path:
                    return original(self, *arguments, **options)
                # Moves go one at a time, so that a failure can also fall between two of them.
                is_move = original.__name__ == "move"
                for part in (
                    [[dict([move])] for move in arguments[0].items()] if is_move else [arguments]
                ):
                    calls.append(original)
                    if len(calls) > allowed:
                        raise OSError("No space left on device")
                    original(self, *part, **options)
                return None

            return call

        with monkeypatch.context() as patch, suppress(OSError):
            for name in ("write", "move"):
                patch.setattr(Location, name, failing(getattr(Location, name)))
            publish(place, form, new)
        seen = ours(place, form)
        assert all(seen[name][0] == seen[name[:-1] + "1"][0] for name in seen)
        assert form.incremental or seen in (expected(old), expected(new))
        publish(place, form, new)
        assert ours(place, form) == plain(place) == expected(new)
        if len(calls) <= allowed:
            break
    assert 10 < allowed < 99


def test_a_second_writer_is_refused(target):
    with Publisher(target, WHOLE), pytest.raises(BusyError, match="is being written by process"):
        publish(target, WHOLE, {"a": "x"})
    assert publish(target, WHOLE, {"a": "x"}) == ["a"]


def test_a_killed_writer_needs_no_unlock(tmp_path):
    code = (
        "import os, sys; from windthrow.storage.publishing import *\n"
        f"Publisher(sys.argv[1], {WHOLE!r}).__enter__(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 9
    assert publish(tmp_path, WHOLE, {"a": "x"}) == ["a"]


def test_a_writer_on_another_machine_is_refused_while_its_heart_beats(target, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_S", 0.05)
    monkeypatch.setattr(lease, "_host", iter(map(str, range(10**6))).__next__)
    with Publisher(target, WHOLE), pytest.raises(BusyError):
        publish(target, WHOLE, {"a": "x"})


@pytest.mark.parametrize("form", [WHOLE, GROWING])
@pytest.mark.parametrize("paused", ["before staging", "before recording", "before moving"])
def test_a_superseded_writer_changes_nothing(target, form, paused, monkeypatch):
    def supersede():
        with monkeypatch.context() as patch:
            patch.setattr(lease, "EXPIRY_S", -1)
            publish(target, form, {"a": "new"})

    with ExitStack() as stack:
        slow = stack.enter_context(Publisher(target, form))
        slow.record(note(slow, "a", "first"))
        if paused == "before staging":
            supersede()
        piece = note(slow, "a", "old")
        if paused == "before recording":
            supersede()
        if paused == "before moving":
            move = slow._move
            monkeypatch.setattr(slow, "_move", lambda moves: (supersede(), move(moves)))
        with pytest.raises(BusyError, match="took over"):
            slow.record(piece)
        with pytest.raises(BusyError):
            slow.finish()
    assert ours(target, form) == plain(target) == expected({"a": "new"})


def test_a_deleted_file_is_named_and_built_again(target):
    publish(target, WHOLE, {"a": "x", "b": "x"})
    Location.of(target).remove(["notes/b.2"])
    with pytest.raises(DamagedError, match=r"b\.2 is on record but absent"):
        ours(target, WHOLE)
    assert publish(target, WHOLE, {"a": "x", "b": "x"}) == ["b"]
    assert plain(target) == expected({"a": "x", "b": "x"})


@pytest.mark.parametrize("form", [WHOLE, GROWING])
def test_damage_that_keeps_the_size_is_repaired_once_a_reader_has_met_it(target, form):
    publish(target, form, {"a": "x", "b": "x"})
    (Location.of(target) / "notes/b.2").write(b"??")
    with pytest.raises(DamagedError, match=r"b\.2 is on record but damaged.*`windthrow notes`"):
        ours(target, form)
    assert publish(target, form, {"a": "x", "b": "x"}) == ["b"]
    assert ours(target, form) == plain(target) == expected({"a": "x", "b": "x"})
    assert Output.open(target, form).complained_of() == []


def test_files_of_others_are_never_replaced(tmp_path):
    (tmp_path / "notes").mkdir()
    with pytest.raises(InputError, match="already holds 'notes'"):
        publish(tmp_path, WHOLE, {"a": "x"})
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_newer_and_damaged_records_are_refused_by_name(tmp_path):
    publish(tmp_path, WHOLE, {"a": "x"})
    [record] = tmp_path.glob("_windthrow/notes/records/*")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 2}))
    with pytest.raises(InputError, match=r"notes format 2.*Upgrade"):
        publish(tmp_path, WHOLE, {"a": "y"})
    record.write_text("{")
    with pytest.raises(DamagedError, match=r"records in .* are damaged"):
        ours(tmp_path, WHOLE)


def test_a_location_prints_without_credentials():
    assert (
        str(Location.of("https://me:secret@127.0.0.1/a.nc?token=secret"))
        == "https://127.0.0.1/a.nc"
    )
