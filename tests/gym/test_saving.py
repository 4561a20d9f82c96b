import csv
import errno
import os
from pathlib import Path

import numpy as np
import pytest

import teaching_gym as tg
from file_helpers import contents, snapshot, write_files
from teaching_gym.domains import DOMAINS

ROOT = Path(__file__).parents[2]
ODD = [
    *("=1+1", "+x", "-1", "@a", "'=b", "'", "''", "'q'", "' '", "", " ", " a", "a ", "\ta", "a\nb", "a\r\nb", "a\rb"),
    *("a,b", "a;b", '"', 'say "hi"', "NA", "007", "7", "1e3", "café", "cafe\u0301", "[b]$x$", "state", "a/b", "a:b"),
    *("\ufeffa", "a\0b", "日本", "a\\b", "#", "a.b", "\u2028", "A", "a"),
]


def random_scenario(seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def names(size):
        return [ODD[i] for i in rng.permutation(len(ODD))[:size]]

    def term():
        kind = pick("state", "state-action", "custom")
        size = {"state": 6, "state-action": 18, "custom": 4}[kind]
        sparse = rng.normal(size=(6, 3, 4)) * (rng.random((6, 3, 4)) < pick(0.05, 0.5))
        return sparse if kind == "custom" else kind, pick(None, names(size)), size

    available = rng.random((6, 3)) < 0.7
    available[np.arange(6), rng.integers(3, size=6)] = True
    mdp = tg.MDP(
        rng.dirichlet(np.full(6, 0.2), (6, 3)),
        pick(0.9, rng.uniform(0.1, 0.99, 6)),
        start=pick(2, rng.dirichlet(np.ones(6))),
        terminal=pick((), [0, 4]),
        available=available,
        states=names(6),
        actions=names(3),
    )
    (features, weight_names, k), (places, lever_names, m) = term(), term()
    target = {s: np.flatnonzero(available[s])[:2] for s in range(pick(0, 3, 6))}
    problem = tg.Problem(
        mdp,
        goal=pick(tg.TargetPolicy(target), tg.PrincipalValue(rng.normal(size=pick(6, (6, 3))), net=pick(True, False))),
        budget=rng.random(),
        prior=pick(None, tg.UniformPrior(-rng.random(k), 1), tg.NormalPrior(0, 2), tg.BetaPrior(1 + rng.random(k), 2)),
        margin=pick(None, 1e-7 / 3),
        base_reward=pick(None, rng.normal(size=(6, 3)) * 1e20),
        features=features,
        weight_names=weight_names,
        incentives=tg.Incentives(
            places,
            names=lever_names,
            low=pick(0, -np.inf, -rng.random(m)),
            high=np.where(rng.random(m) < 0.5, np.inf, 2),
            costs=pick(1, 1 + rng.random(m)),
        ),
        max_spend=pick(None, 0, 2.5),
        learner=pick(None, "optimal", tg.Softmax(1 / 3), tg.QLearning(steps=7)),
        headcount=pick(1, 12.5),
    )
    return tg.Scenario(problem, pick(None, rng.normal(size=k)), learner=pick("optimal", "softmax", "q-learning"))


@pytest.mark.parametrize("seed", range(80))
def test_save_then_load_is_exact_and_no_cell_is_a_formula(seed, tmp_path):
    scenario = random_scenario(seed)
    assert contents(tg.save(scenario, tmp_path / "p.toml")) == contents(scenario)
    for table in tmp_path.glob("*.csv"):
        with table.open(encoding="utf-8-sig", newline="") as file:
            for cell in (cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@\t\r"))):
                assert float(cell) <= 0


@pytest.mark.parametrize("name", [name for name in DOMAINS if name != "taxi"])
def test_built_in_problems(name, tmp_path):
    assert contents(tg.save(name, tmp_path)) == contents(name)


@pytest.mark.filterwarnings("ignore::teaching_gym.ThinDataWarning")
@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/*.toml")), ids=lambda path: path.parent.name)
def test_examples(path, tmp_path):
    assert contents(tg.save(path, tmp_path)) == contents(path)


def test_tables_that_are_there_are_never_overwritten(tmp_path):
    write_files(tmp_path, **{"p-transitions": "mine"})
    before = snapshot(tmp_path)
    tg.save("student", tmp_path / "p.toml")
    after = snapshot(tmp_path)
    assert before.items() <= after.items()
    tg.save("student", tmp_path / "p.toml")
    assert snapshot(tmp_path) == after


@pytest.mark.parametrize("writes", range(4))
def test_a_full_disk_leaves_the_old_problem(writes, tmp_path, monkeypatch):
    path = tg.save("simple-walk", tmp_path)
    before, left, replace = snapshot(tmp_path), iter(range(writes, -1, -1)), os.replace

    def failing(source, target):
        assert contents(path) == contents("simple-walk")  # what a crash here would leave
        if not next(left):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(OSError, match="No space"):
        tg.save("student", path)
    assert snapshot(tmp_path) == before


def test_what_cannot_be_saved_writes_nothing(tmp_path):
    problem = tg.load("student").problem
    with pytest.raises(ValueError, match="can be saved"):
        tg.save(tg.Scenario(problem, learner=lambda mdp, reward: mdp.solve(reward).policy), tmp_path)
    with pytest.raises(ValueError, match=r"a \.toml file"):
        tg.save(problem, tmp_path / "data.csv")
    assert not snapshot(tmp_path)
