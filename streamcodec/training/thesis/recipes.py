"""The settings of the shipped thesis models. docs/thesis-models.md gives the reasons."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class StageRecipe:
    sparsity_weight: float
    high_pass_weight: float
    mfcc_weight: float
    primer_range: tuple[float, float]
    """The lowest and highest threshold of the quantiser that the stage first learns to copy."""


@dataclass(frozen=True)
class Recipe:
    """Each stage is primed, then trained on crops of spectra, then finished on whole frames."""

    main: StageRecipe
    residual: StageRecipe
    primer_epochs: int = 30
    crop_epochs: int = 34
    frame_epochs: int = 6
    frames_per_epoch: int = 192
    crop_steps_per_epoch: int = 320
    primer_learning_rate: float = 3e-3
    learning_rate: float = 3e-4
    first_slope: float = 1.0
    slope_growth: float = 1.035
    seed: int = 0

    @property
    def epochs(self) -> int:
        return self.primer_epochs + self.crop_epochs + self.frame_epochs

    def for_fine_tuning(self) -> "Recipe":
        """It goes on from the slope at which this one ends, in shorter epochs."""
        return replace(
            self,
            primer_epochs=0,
            crop_epochs=16,
            frame_epochs=4,
            frames_per_epoch=64,
            crop_steps_per_epoch=100,
            learning_rate=1e-4,
            first_slope=self.slope_growth**self.epochs,
            slope_growth=1,
        )


RECIPES = {
    "thesis-high": Recipe(
        main=StageRecipe(0.3, 15, 1e-5, (0.04, 0.45)),
        residual=StageRecipe(0.8, 0.05, 0, (0.03, 0.25)),
    ),
    "thesis-low": Recipe(
        main=StageRecipe(1.0, 15, 1e-5, (0.06, 0.5)),
        residual=StageRecipe(3.0, 0.05, 0, (0.06, 0.4)),
        frames_per_epoch=128,
        crop_steps_per_epoch=200,
    ),
}
