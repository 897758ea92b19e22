"""Errors whose text is written for users."""


class FoveolaError(Exception):
    """A fault that the user can put right. The message names the cause and holds no patient data."""


class RefusedError(FoveolaError):
    """One input cannot be measured. The others still can."""
