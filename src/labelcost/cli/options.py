"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from labelcost.core.errors import InputError

CommandFunction = Callable[..., None]

COST_HELP = (
    'What mistakes cost: a name (f1, jaccard, hamming, rank, zero_one...), a formula such as "5*fn + fp", or a .toml '
    "cost file."
)

labels_option = click.option(
    "--labels",
    metavar="SPEC",
    help="Where the labels are. "
    "Name one column of tags, or several 0/1 columns as a list (a,b,c), a range (first..last) or a pattern "
    '("is_*"). 6 means the first six columns, and -6 the last six. A Mulan XML file works too.',
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="The seed for all random choices.  [default: 0]",
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster whose scheduler has this address."
)
jobs_option = click.option(
    "--jobs", type=int, default=-1, metavar="N", help="The number of CPU cores to use.  [default: all]"
)
param_option = click.option(
    "--param",
    "params",
    multiple=True,
    metavar="KEY=VALUE",
    help="Set a parameter of the method, such as C=0.1. May be repeated.",
)
output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The file to write: .csv, .tsv, .jsonl or .parquet.  [default: CSV on stdout]",
)
lines_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
expected_cost_option = click.option("--expected-cost", is_flag=True, help="Add each answer's expected cost.")
runner_up_option = click.option("--runner-up", is_flag=True, help="Add the second-best answer and its extra cost.")

_READING = {
    "header": click.option("--no-header", is_flag=True, help="The first row is data; columns are named 1, 2, 3..."),
    "encoding": click.option(
        "--encoding", metavar="NAME", help="The text encoding, such as utf-8 or cp1252.  [default: detected]"
    ),
    "separator": click.option(
        "--separator", metavar="CHAR", help='The character between cells, such as ";" or tab.  [default: detected]'
    ),
    "decimal": click.option("--decimal", metavar="CHAR", help='The decimal mark: "." or ",".  [default: detected]'),
    "sheet": click.option(
        "--sheet", metavar="NAME", help="The sheet of a workbook to read, by name or by number from 1."
    ),
    "skip_rows": click.option(
        "--skip-rows",
        type=click.IntRange(0),
        metavar="N",
        help="The number of rows above the header.  [default: detected]",
    ),
    "date_order": click.option(
        "--date-order",
        metavar="ORDER",
        help="The order of day, month and year in dates such as 01/02/2024: dmy, mdy or ymd.",
    ),
    "tag_separator": click.option(
        "--tag-separator",
        metavar="TEXT",
        help='The text between the tags in a cell, such as "|" or space.  [default: detected]',
    ),
    "tag_format": click.option(
        "--tag-format",
        metavar="NAME",
        help="How to read cells of tags that are ambiguous: literal, listed, scored, votes or paths. "
        "An error message tells you when you need this.",
    ),
    "keep_case": click.option("--keep-case", is_flag=True, help='Keep "Billing" and "billing" as two labels.'),
    "roles": click.option(
        "--role",
        "roles",
        multiple=True,
        metavar="COLUMN=ROLE",
        help="Say what a column holds: number, category, text, date, embedding, image, id or ignore. May be repeated.",
    ),
    "label_names": click.option(
        "--label-names",
        metavar="FILE",
        help="A file that names the labels. It has one name per line, or is a table with the columns label and name "
        "(or description), or is a SKOS vocabulary. With --encoder and no --labels, "
        "train makes a first model from these names alone.",
    ),
    "hierarchy": click.option(
        "--hierarchy",
        metavar="FILE",
        help="A table with the columns label and parent, or a SKOS vocabulary. A label may have several parents.",
    ),
    "label_values": click.option(
        "--label-value",
        "label_values",
        multiple=True,
        metavar="VALUE=MEANING",
        help="Say whether a value in a label cell means yes, no or unknown, as in -1=unknown. "
        'Write "blank" for an empty cell. May be repeated.',
    ),
    "long": click.option(
        "--long", metavar="ID_COLUMN", help="Read rows with the same id as one example that has all their tags."
    ),
    "missing": click.option(
        "--missing", multiple=True, metavar="TEXT", help="Read cells with this text as missing values. May be repeated."
    ),
    "allow_change": click.option(
        "--allow-change",
        multiple=True,
        metavar="COLUMN",
        help="Continue even if this column differs greatly from the training data. May be repeated.",
    ),
}
_PAIRS = {"roles": ("--role", "COLUMN=ROLE", "category"), "label_values": ("--label-value", "VALUE=MEANING", "unknown")}
FILE_FORM = ("header", "encoding", "separator", "decimal", "sheet", "skip_rows")
FOR_PREDICTION = (*FILE_FORM, "date_order", "long", "missing", "allow_change")
FOR_EVALUATION = (*FOR_PREDICTION, "tag_separator", "tag_format", "label_values", "roles")
FOR_TRAINING = tuple(name for name in _READING if name != "allow_change")
_SECTIONS = {
    "Method": "method params effort keep_rows holdout group time no_tune sweep protocol",
    "Pretrained models": "encoder image_encoder fine_tune",
    "Labels": "hierarchy label_names label_values tag_separator tag_format keep_case long",
    "Reading the table, if the detection is wrong": "roles no_header encoding separator decimal sheet skip_rows "
    "date_order missing allow_change",
    "Running": "seed jobs scheduler reuse as_json",
}
# A second value of these options could mean "both". For all others it can only mean "instead".
_GIVEN_ONCE = {
    "labels": "Name several columns as --labels A,B.",
    "methods": "Name several as --methods A,B.",
    "costs": "Name several as --costs A,B.",
    "cost": "Put all prices and rules in one cost file.",
    "sweep": "Sweep one parameter at a time.",
    "tag_separator": "Leave it out to have several separators detected.",
    "sheet": "Name one sheet.",
    "from_model": "Name the latest model.",
    **dict.fromkeys(("group", "time", "long"), "Name one column."),
    **dict.fromkeys(("hierarchy", "label_names"), "Join the files into one."),
    **dict.fromkeys(("encoder", "image_encoder"), "Name one model."),
}


class Command(click.Command):
    """It shows `--help` in sections, and refuses an option that would silently override itself."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click keeps the last value of a repeated option, where the user may have meant both."""
        if not ctx.resilient_parsing:
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for option in self.params:
                if option.name in _GIVEN_ONCE and given.count(option) > 1:
                    raise InputError(f"{option.opts[-1]} is given more than once. {_GIVEN_ONCE[option.name]}")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        records = {each.name: record for each in options if (record := each.get_help_record(ctx))}
        sections = {title: [records.pop(n) for n in own.split() if n in records] for title, own in _SECTIONS.items()}
        for title, rows in {"Options": list(records.values()), **sections}.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def encoder_options(command: CommandFunction) -> CommandFunction:
    for option, columns in ("--image-encoder", "columns of image paths"), ("--encoder", "the text columns"):
        explained = f"A pretrained model for {columns}: a Hugging Face name, or a folder."
        command = click.option(option, metavar="MODEL", help=explained)(command)
    return command


def reading_options(names: tuple[str, ...]) -> Callable[[CommandFunction], CommandFunction]:
    """Add options on how a table is read. The command gets those that were given as one dict, `reading`."""

    def decorate(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            no_header = arguments.pop("no_header")
            given = {name: arguments.pop(name) for name in names if name != "header"}
            reading = {name: value for name, value in given.items() if value is not False and value not in (None, ())}
            if no_header:
                reading["header"] = False
            for name in _PAIRS.keys() & reading.keys():
                reading[name] = dict(_pair(text, *_PAIRS[name]) for text in reading[name])
            command(reading=reading, **arguments)

        for name in reversed(names):
            _READING[name](gathered)
        return gathered

    return decorate


def _pair(text: str, flag: str, form: str, example: str) -> tuple[str, str]:
    key, equals, value = text.rpartition("=")
    if not equals:
        raise InputError(f'{flag} "{text}" is not of the form {form}, such as {flag} "{text}={example}".')
    return key.strip(), value.strip()
