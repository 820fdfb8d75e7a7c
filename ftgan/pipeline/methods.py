"""The ways to make a picture of a face. The command line reads this, so it imports nothing heavy."""

from enum import StrEnum


class Method(StrEnum):
    gan = "gan"
    warp = "warp"
    align = "align"
