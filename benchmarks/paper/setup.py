"""The choices in a run of the paper's experiment, and the ablations that vary them."""

from enum import Enum

import msgspec
from msgspec.structs import replace

from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.settings import Settings
from edge_ne.trainer.gradient.recipe import Recipe


class Method(str, Enum):
    SUMS = "sums"
    GRADIENT = "gradient"


class Spacing(str, Enum):
    EXPONENTIAL = "exponential"
    LINEAR = "linear"


class Ablation(str, Enum):
    DIM = "dim"
    OMEGA_MAX = "omega-max"
    SPACING = "spacing"
    THETA = "theta"
    LOSS = "loss"


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    """The paper's by default. Its vectors are running sums unless there is a `recipe` to fit them by."""

    dim: int = 400
    omega_max: float = 600.0
    spacing: Spacing = Spacing.EXPONENTIAL
    theta: float = 0.8
    recipe: Recipe | None = None

    def __post_init__(self) -> None:
        Settings(dim=self.dim)
        if not (0 < self.theta < 1 and 1 <= self.omega_max <= 10**6):
            raise EdgeNeError("theta must be between 0 and 1, and omega-max between 1 and 1,000,000")

    def varied(self, ablation: Ablation) -> dict[str, "Setup"]:
        """This setup with each of the values that the paper tries, by label."""
        if ablation is Ablation.LOSS:
            if self.recipe is None:
                raise EdgeNeError("C_p and C_n belong to the gradient trainer: add --method gradient")
            return {
                f"C_p {p:g}, C_n {n:g}": replace(self, recipe=replace(self.recipe, positive=p, negative=n))
                for p, n in ((1, 0.4), (1, 0), (1, -0.4), (0.6, 0), (0.2, 0), (0.2, -0.4))
            }
        return {
            Ablation.DIM: {f"d {n}": replace(self, dim=n) for n in (50, 100, 200, 400, 600, 800)},
            Ablation.OMEGA_MAX: {
                f"ω_max {n}": replace(self, omega_max=n) for n in (1, 10, 50, 200, 600, 800)
            },
            Ablation.SPACING: {each.value: replace(self, spacing=each) for each in Spacing},
            Ablation.THETA: {f"θ {n}": replace(self, theta=n) for n in (0.7, 0.8, 0.9)},
        }[ablation]
