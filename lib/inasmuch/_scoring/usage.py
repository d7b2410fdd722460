"""Whether a scorer has been used, for a run that credits only the models that scored."""

from dataclasses import dataclass


@dataclass
class Usage:
    """`calls` counts the scoring calls that have returned. Keeping this object does not keep the model in memory."""

    calls: int = 0
