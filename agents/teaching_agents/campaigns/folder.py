"""Where a campaign's files lie."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from teaching_agents.campaigns.history import History
from teaching_gym import Problem, save
from teaching_gym.io.problem_file import DEFAULT_NAME

_PATIENCE = 600  # seconds to wait for another command


class Folder:
    """The paths of one campaign."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.history, self.status = root / "campaign.json", root / "status.json"
        self.problem, self.offers, self.undone = root / "problem" / DEFAULT_NAME, root / "offers", root / "undone"

    def offer(self, number: int) -> Path:
        """Return the file of a round's offer."""
        return self.offers / f"round-{number}.csv"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands from changing the campaign. The lock ends with the process, however that ends."""
        with FileLock(self.root / ".lock", timeout=_PATIENCE):
            yield

    def refuse_taken(self) -> None:
        """Raise if a new campaign would overwrite anything."""
        if self.history.exists():
            raise ValueError(f"{self.root}: holds a campaign already; choose another folder")
        for path in (self.problem.parent, self.offers, self.undone, self.status):
            if path.exists():
                raise ValueError(f"{path}: is in the way of a new campaign; move it, or choose another folder")

    def create(self, problem: Problem, history: History) -> None:
        """Write a new campaign. It exists from the moment that its history does."""
        self.root.mkdir(parents=True, exist_ok=True)
        with self.locked():
            self.refuse_taken()
            try:
                save(problem, self.problem)
                history.write(self.history)
            finally:
                if not self.history.exists():
                    shutil.rmtree(self.problem.parent, ignore_errors=True)

    def digests(self, *paths: Path) -> dict[str, str]:
        """Return the SHA-256 of the problem's files and of `paths`, by their place in the folder."""
        files = [*sorted(path for path in self.problem.parent.rglob("*") if path.is_file()), *paths]
        return {path.relative_to(self.root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
