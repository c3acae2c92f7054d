"""What was chosen for a training, beyond what its schema and its estimator show. An update takes it over."""

from dataclasses import dataclass

from labelcost.core.parts import Part

FILE_FORM = ("encoding", "separator", "sheet", "skip_rows")


@dataclass(frozen=True, eq=False)
class TrainingChoices(Part, kind="tagger.choices"):
    """The reading options of the `file_form`, the columns `group` and `time`, and the labels' `titles`.

    The `late_labels` were added by an update, or were unknown in some tables, which had been labelled without them.
    """

    file_form: dict[str, str | int]
    group: str | None = None
    time: str | None = None
    titles: tuple[str, ...] = ()
    late_labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.require(set(self.file_form) <= set(FILE_FORM), "an unknown reading option")

    def __bool__(self) -> bool:
        return bool(self.file_form or self.group or self.time or self.titles or self.late_labels)
