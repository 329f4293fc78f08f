"""What a source may need to know about why it is being read."""

from dataclasses import dataclass

from adanet_keras.data.options import DataOptions
from adanet_keras.data.schema import Schema


@dataclass(frozen=True)
class Request:
    """One reading of a source.

    Attributes:
        labels: the names of the label columns, where known.
        schema: None while training.
        chunked: the source may come as several tables.
    """

    options: DataOptions
    labels: tuple[str, ...] = ()
    schema: Schema | None = None
    chunked: bool = False

    @property
    def predicting(self) -> bool:
        return self.schema is not None and not self.labels

    @property
    def expected_names(self) -> list[str]:
        """Column names by which a header row can be recognised."""
        columns = self.schema.columns if self.schema else ()
        return [*self.labels, *(column.name for column in columns)]
