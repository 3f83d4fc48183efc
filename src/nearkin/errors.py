"""The errors that nearkin raises on purpose."""


class NearkinError(ValueError):
    """A mistake that the user can mend. The message says where, what, and what to do."""


class MissingExtra(NearkinError):
    """A feature needs packages that an optional extra installs."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return (
            f'{feature} needs the "{extra}" extra.\n'
            f'In the nearkin folder, run: pip install ".[{extra}]"'
        )
