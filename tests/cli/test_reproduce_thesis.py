import json

import numpy as np
import pytest

import teaching_gym as tg
from teaching_agents.reproduce import thesis
from teaching_cli.main import main
from teaching_gym.solvers import score_offer


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", "thesis", "--quick", *map(str, arguments)])
    assert stop.value.code == 0
    return capsys.readouterr().out


def test_every_run_reaches_the_published_result(capsys, tmp_path):
    runs = json.loads(run(capsys, "--json", "--out", tmp_path / "plots"))["runs"]
    assert (tmp_path / "plots" / "thesis.png").read_bytes().startswith(b"\x89PNG")
    for record in runs:
        ours, published, scenario = record["ours"], record["published"], tg.load(record["problem"])
        incentive = np.bincount([int(state) for state in ours["incentive"]], list(ours["incentive"].values()), 16)
        score = score_offer(scenario.problem, scenario.weights, incentive)[1]
        assert scenario.problem.incentives.contains(incentive)
        if published["value"] is None:
            assert ours["status"] == "taught" and score.success[0]
        else:
            assert (ours["status"], round(score.value[0], 4)) == ("optimal", published["value"])
    assert {state: round(amount, 2) for state, amount in runs[1]["ours"]["incentive"].items()} == {"3": 1.89, "7": 0.81}


def test_the_table_puts_the_published_figure_beside_ours(capsys, tmp_path, monkeypatch):
    two = [thesis.experiments()[index] for index in (0, -3)]
    monkeypatch.setattr(thesis, "experiments", lambda quick: two)
    text = run(capsys, "--out", tmp_path)
    assert "(7)" in text and "2.1177 (2.1177)" in text and "3: 1.17, 7: 1.78" in text
