"""Writes visits.csv: 600 made-up visits to the shop, a row for each step."""

from pathlib import Path

import numpy as np

from teaching_gym.io.tables import write_table

# For each state and action: how often visitors choose it, and where it leads.
FUNNEL = {
    "landing": {"browse": (0.7, {"product": 0.8, "landing": 0.1, "left": 0.1}), "leave": (0.3, {"left": 1})},
    "product": {
        "add": (0.5, {"cart": 0.9, "product": 0.1}),
        "compare": (0.02, {"product": 0.5, "left": 0.5}),
        "leave": (0.48, {"left": 1}),
    },
    "cart": {"pay": (0.6, {"bought": 0.95, "left": 0.05}), "leave": (0.4, {"left": 1})},
}

rng, rows = np.random.default_rng(0), []
for visit in range(1, 601):
    state = "landing"
    while state in FUNNEL:
        action = str(rng.choice(list(FUNNEL[state]), p=[share for share, _ in FUNNEL[state].values()]))
        outcomes = FUNNEL[state][action][1]
        after = str(rng.choice(list(outcomes), p=list(outcomes.values())))
        rows.append((visit, state, action, after))
        state = after
write_table(Path(__file__).with_name("visits.csv"), ["episode", "state", "action", "next_state"], rows)
