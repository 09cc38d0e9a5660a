"""The files on which a team's driving may depend. Its results hold only for as long as those stay the same."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from racer.seasons.season import Season
from racer.seasons.teams import Team
from sim_bridge.cache import digest, fingerprint
from sim_bridge.notices import warn_once

STATE_FILE = "season-state.json"  # it marks a folder of results
MOST_FILES = 5000
LARGEST_READ = 64 << 20  # bytes; a larger file is known by its size and its time
NO_INPUTS = ("__pycache__", "node_modules", ".log", ".out", ".md", ".html", ".pdf", ".mp4")  # the ends of names
CODE = (".py", ".sh", ".js", ".jar", ".class", ".so")
WEIGHTS = (".safetensors", ".npy", ".npz", ".pt", ".pth", ".onnx", ".pkl", ".zip", ".h5", ".keras")
TELEMETRY = (".csv", ".tsv", ".txt", ".jsonl")
THIS_RUN = secrets.token_hex(8)  # stands for files that cannot be checked
Contents = dict[str, str]  # a digest for each file, by its path from the season's folder


def _may_be_input(name: str) -> bool:
    return not (name.startswith(".") or name.endswith(NO_INPUTS))


def _files_under(folder: Path) -> Iterator[Path]:
    """Without virtual environments and seasons' results."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if STATE_FILE in files or "pyvenv.cfg" in files or os.path.realpath(parent) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(filter(_may_be_input, folders))
        yield from (Path(parent, name) for name in sorted(filter(_may_be_input, files)))


def _content(file: Path) -> str:
    with suppress(OSError):
        if (status := file.stat()).st_size > LARGEST_READ:
            return digest(status.st_size, status.st_mtime_ns)[:16]
    return fingerprint(file)[:16]


def _shared_code(season: Season) -> list[Path]:
    """The Python files that came with the season and lie in no team's own folder, which any team may import."""
    folder = season.file.parent.resolve()
    homes = {home.resolve() for team in season.teams.values() for home in team.homes} - {folder}
    files = islice(_files_under(folder), MOST_FILES)
    return [file for file in files if file.suffix == ".py" and homes.isdisjoint(file.parents)]


def _name_of(file: Path, season: Season) -> str:
    return ascii(os.path.relpath(file.parent.resolve() / file.name, season.file.parent.resolve()))[1:-1]


def contents_of(teams: Sequence[Team], season: Season) -> dict[str, Contents]:
    """By team."""
    found, shared = {}, _shared_code(season) if any(team.homes for team in teams) else []
    for team in teams:
        files = list(islice((file for home in team.homes for file in _files_under(home)), MOST_FILES))
        contents = {}
        if len(files) == MOST_FILES:
            warn_once(f"{team.name} has too many files beside its program to check, so a resume runs its races again.")
            files, contents = [], {"": THIS_RUN}
        files += [*team.files, *(shared if team.homes else ())]
        contents |= {_name_of(file, season): _content(file) for file in files}
        contents.pop(_name_of(season.file, season), None)  # each race notes the settings that it depends on
        found[team.name] = contents
    return found


@dataclass
class Revision:
    """A team's files as they were when it first raced."""

    contents: Contents
    number: int = 1
    outputs: set[str] = field(default_factory=set)  # those that changed while it raced, such as its own telemetry

    @property
    def key(self) -> str:
        return digest(self.number, sorted(self.contents.items()))

    def changes(self, now: Contents) -> set[str]:
        differing = {name for name in self.contents | now if self.contents.get(name) != now.get(name)}
        return differing - self.outputs

    def cause(self, now: Contents) -> str:
        """One of its changes, in words. A team's own files are listed before the shared ones, so they come first."""
        changes = self.changes(now)
        name = next(name for name in now | self.contents if name in changes)
        if not name:
            return "its folder has changed"
        if name not in self.contents:
            return f"{name} is new"
        return f"{name} has changed" if name in now else f"{name} is gone"

    def note_outputs(self, now: Contents) -> set[str]:
        """After one of its races. Gives the changed files that look like no output, and so like an edit."""
        changes = self.changes(now)
        new = {name for name in changes - set(self.contents) if not name.endswith(CODE + WEIGHTS)}
        self.outputs |= new | {name for name in changes if name.endswith(TELEMETRY)}
        edited = changes - self.outputs
        self.contents |= dict.fromkeys(edited, "")  # its races are void, even if the edit is undone
        return edited
