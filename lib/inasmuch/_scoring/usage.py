"""Whether a scorer has been used, for a run that credits only the models that scored."""

from dataclasses import dataclass, field


@dataclass
class Usage:
    """`calls` counts the scoring calls that have returned. `settings` says which of the scorer's settings have a value.

    Keeping this object does not keep the model in memory.
    """

    settings: dict[str, bool] = field(default_factory=dict)
    calls: int = 0
