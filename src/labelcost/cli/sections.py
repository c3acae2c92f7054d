"""`--help` in sections, with the common options first."""

import click

_SECTIONS = {
    "Method": "method params effort holdout group time no_tune sweep protocol",
    "Pretrained models": "encoder image_encoder fine_tune",
    "Labels": "hierarchy label_names label_values tag_separator keep_case long",
    "Reading the table, where what is detected is wrong": "roles no_header encoding separator decimal sheet skip_rows "
    "date_order missing",
    "Running": "seed jobs scheduler reuse as_json",
}


class Sectioned(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        records = {each.name: record for each in options if (record := each.get_help_record(ctx))}
        sections = {title: [records.pop(n) for n in own.split() if n in records] for title, own in _SECTIONS.items()}
        for title, rows in {"Options": list(records.values()), **sections}.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
