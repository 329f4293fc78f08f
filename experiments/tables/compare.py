"""Prints a benchmark's results as Markdown tables, and plots error against time.

    python experiments/tables/compare.py results.csv autogluon:60 --plot errors.png

Ratios are to the baseline system, over the tables that both ran. The plot needs matplotlib.
"""

import argparse

import numpy as np
import pandas as pd


def markdown(frame: pd.DataFrame) -> str:
    rows = [[frame.index.name, *frame], ["---"] * (1 + frame.shape[1])]
    for name, values in frame.iterrows():
        rows.append([name, *("" if pd.isna(value) else f"{value:.5g}" for value in values)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def geometric_mean(frame: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(frame).mean())


def plot(summary: pd.DataFrame, baseline: str, path: str) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(6.4, 3.8), layout="constrained")
    for _, points in summary.groupby(summary.index.str.partition(":").get_level_values(0)):
        points = points.sort_values("fit s")
        axes.plot(points["fit s"], points["error ratio"], "o-")
        for system, point in points.iterrows():
            place = point["fit s"], point["error ratio"]
            axes.annotate(system, place, (5, 5), textcoords="offset points")
    axes.set(xscale="log", xlabel="seconds to fit", ylabel=f"test error ÷ {baseline}")
    axes.set_title("Geometric means over the tables")
    axes.margins(0.35, 0.12)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results")
    parser.add_argument("baseline")
    parser.add_argument("--plot")
    args = parser.parse_args()

    results = pd.read_csv(args.results).drop_duplicates(["table", "system"], keep="last")
    wide = results.pivot(index="table", columns="system")
    ratios = wide["error"].div(wide["error"][args.baseline], axis=0)
    summary = pd.DataFrame(
        {
            "tables": ratios.count(),
            "error ratio": geometric_mean(ratios).round(3),
            "median": ratios.median().round(3),
            "worst": ratios.max().round(3),
            "wins": (ratios < 1).sum(),
            "fit s": geometric_mean(wide["fit_seconds"]).round(1),
            "one row, ms": geometric_mean(wide["row_ms"]).round(2),
            "test file, s": geometric_mean(wide["batch_seconds"]).round(3),
            "MB": geometric_mean(wide["bytes"] / 1e6).round(1),
        }
    )
    print(markdown(wide["error"]), markdown(summary), sep="\n\n")
    if args.plot:
        plot(summary[summary["tables"] == summary["tables"].max()], args.baseline, args.plot)


if __name__ == "__main__":
    main()
