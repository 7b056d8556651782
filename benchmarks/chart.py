"""The headline timings as a picture."""

from matplotlib.figure import Figure


def draw(results, path):
    rows = sorted(results, key=lambda row: row.reference)
    names = [row.name.removesuffix(" (headline)") for row in rows]
    axes = Figure(figsize=(8, 4.6), layout="constrained").subplots()
    for label, marker, colour, seconds in (
        ("floor", "|", "black", lambda row: row.floor),
        ("fourfold", "o", "#0072B2", lambda row: row.ours),
        ("fastest other", "^", "#009E73", lambda row: min(row.peers.values(), default=None)),
        ("scikit-learn", "s", "#D55E00", lambda row: row.reference),
    ):
        times = [1000 * (seconds(row) or float("nan")) for row in rows]
        axes.plot(times, names, marker, color=colour, label=label, ms=14 if marker == "|" else 7)
    axes.set(xscale="log", xlabel="Milliseconds for 10 million rows (log scale)")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(color="0.9")
    axes.figure.legend(loc="outside upper center", ncols=4, frameon=False)
    axes.figure.savefig(path, dpi=110)
