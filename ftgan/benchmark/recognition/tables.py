"""Scores as tables: a row for each recogniser and method, and a column for each yaw."""

from collections import defaultdict
from collections.abc import Sequence

from ftgan.benchmark.recognition.scores import TITLES, Score
from ftgan.benchmark.report.output import markdown
from ftgan.data.protocols import group_title


def pivot(scores: Sequence[Score], metric: str) -> dict[tuple[str, str], list[Score]]:
    rows = defaultdict(list)
    for score in scores:
        if score.metric == metric:
            rows[score.recognizer, score.method].append(score)
    return dict(rows)


def percent(value: float, metric: str) -> str:
    if metric not in TITLES:
        return f"{value:.3f}"
    return f"{100 * value:.1f}" if metric == "false_accepts" else f"{100 * value:.0f}"


def text_tables(scores: Sequence[Score]) -> str:
    tables = []
    for metric, title in TITLES.items():
        rows = pivot(scores, metric)
        header = [f"{title}, %", *(group_title(score.yaw) for score in next(iter(rows.values())))]
        body = [[" ".join(names), *(percent(score.value, metric) for score in row)] for names, row in rows.items()]
        tables.append(markdown(header, body))
    return "\n\n".join(tables)


def table_with_intervals(scores: Sequence[Score], metric: str) -> list[list[str]]:
    def cell(score: Score) -> str:
        if score.low is None or score.high is None:
            return percent(score.value, metric)
        value, low, high = (percent(share, metric) for share in (score.value, score.low, score.high))
        return f"{value} [{low}–{high}]"

    rows = pivot(scores, metric)
    header = [
        "%" if metric in TITLES else "",
        *(f"{group_title(score.yaw)}, n={score.n}" for score in next(iter(rows.values()))),
    ]
    return [header, *([" ".join(names).strip(), *map(cell, row)] for names, row in rows.items())]
