"""Wrappers that make PolicyTeach-v0 fit for RL libraries. Each has a single and a vector form over the same logic.

Apply them in this order, innermost first: `ShapeReward`, `ObserveHistory`, `ScaleAction`.
"""

from teaching_gym.wrappers.history import History, ObserveHistory, VectorObserveHistory
from teaching_gym.wrappers.scaling import ActionScale, ScaleAction, VectorScaleAction
from teaching_gym.wrappers.shaping import ShapeReward, VectorShapeReward

__all__ = [
    "ActionScale",
    "History",
    "ObserveHistory",
    "ScaleAction",
    "ShapeReward",
    "VectorObserveHistory",
    "VectorScaleAction",
    "VectorShapeReward",
]
