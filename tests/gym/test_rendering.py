import pickle
import re

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.quiver import Quiver
from matplotlib.text import Text

import teaching_gym as tg
from teaching_gym.rendering import Frame, figures


def rendered(problem, mode, incentive=None):
    env = gym.make("PolicyTeach-v0", problem=problem, render_mode=mode, draw="any")
    env.reset(seed=0)
    if incentive is not None:
        env.step(incentive)
    return env.render()


def plain(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def odd_names():
    transitions = np.zeros((2, 2, 2))
    transitions[:, 0, 0] = transitions[:, 1, 1] = 1
    mdp = tg.MDP(transitions, 0.9, states=[r"$5 to $\x", "[bold]"], actions=["$a$", "_b"])
    incentives = tg.Incentives("state-action", low=-1)
    return tg.Problem(mdp, goal=tg.TargetPolicy(["_b", "_b"]), budget=2, incentives=incentives)


def test_text_shows_the_child_in_the_park():
    title, first_row, *_ = plain(rendered("thesis-expert", "ansi")).splitlines()
    assert title == "Round 0: cost 0 of 3, 5 states wrong"
    assert first_row.split() == ["→", "→", "·!", "←!"]


@pytest.mark.parametrize(
    ("name", "caption"), [("thesis-expert", "target met"), ("thesis-value", "value 1.628 of 2.118")]
)
def test_text_shows_what_a_solution_does(name, caption):
    scenario = tg.load(name)
    text = rendered(name, "ansi", tg.solve(scenario.problem, scenario.weights).incentive)
    assert caption in text
    assert "48;5;" in text


def test_amounts_are_shown_with_every_digit_or_as_signs():
    def first_rows(incentive):
        return "".join(plain(rendered("thesis-expert", "ansi", incentive)).splitlines()[1:3])

    assert re.findall(r"\+\S*", first_rows({3: 1.89341, 7: 0.0004})) == ["+1.89341", "+0.0004"]
    assert re.findall(r"\+\S*", first_rows({3: 5 / 3, 7: 0.5})) == ["+++", "+"]


def test_arrows_point_where_the_learner_goes():
    problem = tg.load("thesis-expert").problem
    policy = problem.mdp.read_actions(["up", "down", "left", "right", *["stay"] * 12])
    figure = figures.draw_round(figures.blank(6, 5), Frame.of(problem, np.zeros(16), policy), "")
    (arrows,) = figure.findobj(Quiver)
    assert figure.axes[0].yaxis_inverted()
    assert np.column_stack([arrows.X, arrows.U, arrows.V]).tolist() == [[0, 0, -1], [1, 0, 1], [2, -1, 0], [3, 1, 0]]


@pytest.mark.parametrize("name", ["child-walk", "student", "taxi", "grid:states=4000,budget=3,goal=value"])
def test_every_layout_is_drawn_at_one_size_with_wrong_states_in_red(name):
    image = rendered(name, "rgb_array")
    assert (image.shape, image.dtype) == ((480, 640, 3), np.uint8)
    above_the_legend = image[:430].astype(int)
    assert (above_the_legend[..., 0] - above_the_legend[..., 1] > 100).any()
    assert len(rendered(name, "ansi").splitlines()) < 40


def test_names_print_as_typed_and_fines_show():
    problem = odd_names()
    frame = Frame.of(problem, np.array([0, 0.5, -1, 0]), np.array([0, 0]))
    figure = figures.draw_round(figures.blank(6, 5), frame, "$x^$")
    figure.canvas.draw()
    texts = {text.get_text(): text for text in figure.findobj(Text)}
    for name in (r"$5 to $\x", "[bold]", "→ $a$", "wanted: _b", "+0.5", "-1"):
        assert not texts[name].get_parse_math()
    assert r"! $5 to $\x → $a$" in plain(rendered(tg.Scenario(problem, [1, 0]), "ansi"))


def test_human_prints_without_a_display_and_pickles(capsys):
    env = gym.make("PolicyTeach-v0", render_mode="human")
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    twin.step(np.zeros(16))
    assert re.findall(r"Round \d", capsys.readouterr().out) == ["Round 0", "Round 1"]
    env.close()
    twin.close()


def test_a_long_episode_keeps_its_first_best_and_last_round():
    frame = Frame.of(tg.load("child-walk").problem, np.zeros(16), np.zeros(16, np.int64))
    figure = figures.episode(dict.fromkeys(range(50), frame), "", best=3)
    titles = [axes.get_title().split("\n")[0] for axes in figure.axes]
    assert (*titles[:2], titles[7], len(titles)) == ("Round 0", "Round 3", "Round 49", 9)


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="did you mean 'rgb_array'"):
        tg.envs.PolicyTeachEnv(render_mode="rgb-array")
