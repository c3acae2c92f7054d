"""A small table of text, laid out for a terminal, Markdown or LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
} | {sign: "\\" + sign for sign in "&%$#_{}"}


@dataclass(frozen=True)
class TextTable:
    """The first `text_columns` are set left and the others, figures, right. `best` holds (row, column) pairs."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    best: frozenset[tuple[int, int]] = frozenset()

    def plain(self) -> str:
        rows = [
            [("*" if (i, j) in self.best else "") + printable(cell) for j, cell in enumerate(row)]
            for i, row in enumerate(self.rows)
        ]
        rows = [[printable(cell) for cell in self.header], *rows] if self.header else rows
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(self._padded(row[j], j, width) for j, width in enumerate(widths)).rstrip() for row in rows]
        return "\n".join([printable(self.title), *lines] if self.title else lines)

    def markdown(self) -> str:
        rule = ["---" if j < self.text_columns else "---:" for j in range(len(self.header))]
        rows = [
            [f"**{_markdown(cell)}**" if (i, j) in self.best else _markdown(cell) for j, cell in enumerate(row)]
            for i, row in enumerate(self.rows)
        ]
        lines = [f"| {' | '.join(row)} |" for row in ([_markdown(cell) for cell in self.header], rule, *rows)]
        return "\n".join([f"**{_markdown(self.title)}**", "", *lines])

    def latex(self) -> str:
        columns = "".join("l" if j < self.text_columns else "r" for j in range(len(self.header)))
        rows = [
            [rf"\textbf{{{_latex(cell)}}}" if (i, j) in self.best else _latex(cell) for j, cell in enumerate(row)]
            for i, row in enumerate(self.rows)
        ]
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering",
                rf"\caption{{{_latex(self.title)}}}",
                rf"\begin{{tabular}}{{{columns}}}",
                r"\hline",
                " & ".join(map(_latex, self.header)) + r" \\ \hline",
                *(" & ".join(row) + r" \\" for row in rows),
                r"\hline",
                r"\end{tabular}",
                r"\end{table}",
            ]
        )

    def _padded(self, cell: str, column: int, width: int) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if column < self.text_columns else padding + cell


def figure(value: float, like: float | None = None) -> str:
    """Four decimals for a small cost, fewer for a sum of money. With `like`, as many as that figure has."""
    size = abs(value if like is None else like)
    return f"{value:,.{4 if size < 10 else 2 if size < 10_000 else 0}f}"


def printable(text: str) -> str:
    """Names come from other people's files, and a terminal obeys control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|]|\b_|_\b", r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in printable(text))
