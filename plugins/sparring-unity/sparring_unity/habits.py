"""How each version of Unity's package writes images, as far as an observation does not say it."""

import re

import attrs

# Versions of the package `com.unity.ml-agents`.
FIRST_WITH_CHANNELS_FIRST = (3, 0, 0)
FIRST_WITH_FLOATS_AS_DECLARED = (4, 0, 1)


@attrs.frozen(kw_only=True)
class ImageHabits:
    """What to assume of the images of one player or one file.

    Attributes:
        channels_last: The layout of an image whose dimension properties do not tell it.
        floats_by_pixel: Whether an uncompressed image is written pixel by pixel, each with all its
            channels, even if its shape has the channels first.
        grids_in_red: Whether to read only red from the PNG of a grid sensor with one channel.
    """

    channels_last: bool = False
    floats_by_pixel: bool = False
    grids_in_red: bool = True

    def uncorrected(self) -> "ImageHabits":
        """The habits that take every image as it declares itself, as ML-Agents' trainer does."""
        return attrs.evolve(self, floats_by_pixel=False, grids_in_red=False)


def habits_of_package(package_version: str) -> ImageHabits:
    """Look up a version such as `3.0.0-exp.1`. An unknown one counts as the latest."""
    numbers = re.match(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", package_version)
    if numbers is None:
        return ImageHabits()
    version = tuple(map(int, numbers.groups()))
    return ImageHabits(
        channels_last=version < FIRST_WITH_CHANNELS_FIRST,
        floats_by_pixel=FIRST_WITH_CHANNELS_FIRST <= version < FIRST_WITH_FLOATS_AS_DECLARED,
    )
