"""How the files of a fit were read, so that later files can be read alike."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Conventions:
    """Readers give this out as `Partitions.conventions`, and take it back as `Reading.fitted`.

    It settles only what a later file and its options leave open.
    """

    decimal: str | None = None
    date_order: str | None = None
    units: dict[str, str] = field(default_factory=dict)  # by column; "" where its numbers were bare
    categorical: tuple[str, ...] = ()  # columns whose codes were read as they are written
    na_values: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by column; "" stands for all
