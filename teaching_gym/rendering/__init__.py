"""Pictures of a round, as text and with matplotlib, which is imported on first use."""

from teaching_gym.rendering.frames import Frame
from teaching_gym.rendering.renderer import RENDER_MODES, Renderer

__all__ = ["RENDER_MODES", "Frame", "Renderer"]
