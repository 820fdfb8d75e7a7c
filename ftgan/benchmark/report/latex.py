"""A report's tables as LaTeX, in which users' names stay text."""

from collections.abc import Sequence

SIGNATURE = "% Written by ftgan. The tables need \\usepackage{booktabs}."
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as an argument of the line break before it.
        "[": "{[}",
        "*": "{*}",
        "°": r"\textdegree{}",
        "–": "--",
        "\n": " ",
        "\r": " ",
    }
)


def latex_table(caption: str, table: Sequence[Sequence[str]]) -> str:
    """The first row is the header. All but the first column are figures."""
    header, *body = (" & ".join(cell.translate(_ESCAPES) for cell in row) + r" \\" for row in table)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(_ESCAPES)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)
