"""The results file: JSON Lines, appended to as episodes end.

A line with a "format" key holds the settings, and comes again when a resumed run adds to them. Every other line is an
episode. A line counts once its newline is written, so a killed run leaves at most a scrap at the end.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any, get_type_hints

from filelock import FileLock, Timeout

from teaching_agents.benchmarking.episodes import Episode
from teaching_agents.benchmarking.settings import Settings, merge
from teaching_gym.io.atomic import write_atomically

FORMAT, VERSION = "teaching-gym benchmark", 1
_SETTINGS = {"suite", "cases", "principals", "seeds", "time_limit", "packages"}
_SCALARS = {name: kind for name, kind in get_type_hints(Episode).items() if name not in ("loops", "regrets")}


def header(settings: Settings) -> dict[str, Any]:
    """Return the record of the settings."""
    return {"format": FORMAT, "version": VERSION, "settings": settings}


def record(episode: Episode) -> dict[str, Any]:
    """Return the record of an episode."""
    return {field.name: getattr(episode, field.name) for field in fields(episode)}


def line(content: dict[str, Any]) -> bytes:
    """Return a record as a line."""
    return json.dumps(content).encode() + b"\n"


def read(path: Path) -> tuple[Settings, list[Episode], bytes]:
    """Return the settings, the episodes and the scrap at the end."""
    *lines, scrap = path.read_bytes().split(b"\n")
    with contextlib.suppress(ValueError):  # an editor may have dropped the last newline
        json.loads(scrap)
        lines, scrap = [*lines, scrap], b""
    settings, episodes = None, {}
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            content = json.loads(text, parse_constant=str)  # NaN is then no number
            if content.get("format") == FORMAT and content["version"] > VERSION:
                raise NotImplementedError(content["version"])
            if "format" in content or settings is None:
                settings = _settings(content, settings)
            else:
                episode = _episode(content, settings)
                episodes[episode.key] = episode
        except NotImplementedError as newer:
            raise ValueError(f"{path} has format version {newer}; this release reads up to version {VERSION}") from None
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            if settings is None:
                break
            raise ValueError(f"{path}, line {number}: not a record of this benchmark ({error})") from None
    if settings is None:
        raise ValueError(f"{path} is not a benchmark's .jsonl file")
    return settings, list(episodes.values()), scrap


@contextlib.contextmanager
def resume(path: Path, settings: Settings) -> Iterator[tuple[list[Episode], Callable[[Episode], None]]]:
    """Open or make the file. Yield the episodes that it holds, and the function that adds one."""
    if path.suffix.lower() != ".jsonl":
        raise ValueError(f"out: {path} must end in .jsonl; `save` writes the results in other formats")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {str(path.parent)!r}")
    with contextlib.ExitStack() as stack:
        lock = Path(f"{path.resolve()}.lock")
        try:
            stack.enter_context(FileLock(lock, timeout=0))
        except Timeout:
            raise ValueError(f"{path} is being written by another run") from None
        if os.name == "posix":  # on Windows, filelock removes it
            stack.callback(lock.unlink, missing_ok=True)
        if not path.exists() or not path.stat().st_size:
            write_atomically(path, line(header(settings)))
        old, episodes, scrap = read(path)
        try:
            merged = merge(old, settings)
        except ValueError as error:
            raise ValueError(f"{path} cannot be resumed: {error}; choose another file") from None
        file = stack.enter_context(path.open("r+b"))
        stack.callback(os.fsync, file)
        file.truncate(path.stat().st_size - len(scrap))
        file.seek(-1, os.SEEK_END)

        def append(data: bytes) -> None:
            file.write(data)
            file.flush()

        append(b"" if file.read() == b"\n" else b"\n")
        if merged != old:
            append(line(header(merged)))
        yield episodes, lambda episode: append(line(record(episode)))


def _settings(content: dict[str, Any], earlier: Settings | None) -> Settings:
    if content["format"] != FORMAT or not content["settings"].keys() >= _SETTINGS:
        raise ValueError("the settings are incomplete")
    return content["settings"] if earlier is None else merge(earlier, content["settings"])


def _episode(content: dict[str, Any], settings: Settings) -> Episode:
    content.update(loops=tuple(content["loops"]), regrets=tuple(map(float, content["regrets"])))
    episode = Episode(**content)
    for name, kind in _SCALARS.items():
        value = getattr(episode, name)
        if not isinstance(value, kind) and not (type(value) is int and isinstance(0.0, kind)):
            raise ValueError(f"{name} is {value!r}")
    if episode.case not in settings["cases"] or episode.principal not in settings["principals"]:
        raise ValueError("its case or principal is not in the settings")
    return episode
