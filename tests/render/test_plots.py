import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import fourfold
from fourfold.errors import InputError
from fourfold.render.lookup import Lookup
from fourfold.render.plots import overview, plot
from fourfold.render.plots.kinds import KINDS, panels


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def texts(artists):
    return [artist.get_text() for artist in artists]


def keys(ax):
    return texts(ax.get_legend().get_texts())


def test_the_default_suits_the_task(worked, spend):
    assert plot(worked).get_title().startswith("Confusion matrix")
    assert plot(spend).get_title().startswith("Predicted against actual")


def test_an_open_figure_is_left_alone_and_a_given_axes_is_used(worked):
    _, mine = pyplot.subplots()
    assert plot(worked).figure is not mine.figure
    assert not mine.has_data()
    assert plot(worked, "confusion", mine) is mine
    assert len(pyplot.get_fignums()) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "pie"}, "no plot 'pie'. Choose from 'predicted', 'residuals', 'comparison', 'sl"),
        ({"kind": "roc"}, "roc plot needs scores. Choose from 'predicted'"),
        ({"model": "c"}, "no model 'c'. Choose from 'pred_a', 'pred_b'"),
        ({"kind": "comparison", "model": "pred_a"}, "no comparison plot of the model 'pred_a'"),
        ({"kind": "slices", "metric": "f1"}, "no metric 'f1'. Choose from 'rmse'"),
        ({"kind": "residuals", "metric": "mae"}, "Only the slices, trend"),
    ],
)
def test_a_wrong_request_names_what_there_is_and_opens_no_figure(spend, arguments, message):
    with pytest.raises(InputError, match=message):
        plot(spend, **arguments)
    assert not pyplot.get_fignums()


def test_the_heatmap_is_coloured_by_row_share(claims):
    ax = plot(claims, "confusion")
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("Actual", "Predicted")
    assert "positive class 1, threshold 0.5" in ax.get_title()
    assert ax.collections[0].get_array().tolist() == [[1, 0], [1, 0]]
    assert "190\nfalse negatives\n100.0% of row" in texts(ax.texts)


def test_a_large_heatmap_shows_the_most_confused_classes(thousand):
    ax = plot(thousand)
    assert texts(ax.get_yticklabels())[:2] == ["66", "68"]
    assert texts(ax.get_xticklabels())[-1] == "(the\nrest)"
    assert np.sum(ax.collections[0].get_array(), axis=1).tolist() == pytest.approx([1] * 10)


def test_models_overlay_and_thinned_curves_keep_their_area(claims):
    ax = plot(claims, "roc")
    assert keys(ax) == ["score_a (AUC 0.744)", "score_b (AUC 0.740)", "as predicted", "chance"]
    x, y = ax.lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(0.744399, abs=0.002)
    alone = plot(claims, "roc", model="score_b")
    assert alone.lines[0].get_color() == ax.get_legend().get_lines()[1].get_color()


def test_of_many_models_the_first_and_the_best_are_drawn():
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 500)
    scores = {f"m{skill}": truth * skill / 4 + random.normal(size=500) for skill in range(0, 16, 2)}
    ax = plot(fourfold.evaluate(truth, score=scores, positive=1).results, "roc")
    assert [key.split()[0] for key in keys(ax)] == ["m0", "m6", "m8", "m10", "m12", "m14", "chance"]
    assert len({line.get_color() for line in ax.lines}) == 7
    assert ax.get_legend().get_title().get_text() == "2 weaker models not shown"


def test_the_precision_recall_steps_add_up_to_average_precision(one_model):
    ax = plot(one_model, "precision_recall")
    recall, precision = ax.lines[0].get_data()
    assert np.diff(recall) @ precision[1:] == pytest.approx(0.0808322, abs=1e-6)
    assert "chance (2.8%)" in keys(ax)


def test_the_cost_plot_marks_the_cheapest_threshold(claims):
    ax = plot(claims, "cost", model="score_a")
    assert keys(ax) == [
        "score_a (cheapest at 0.00485)",
        "flagging none (543,452)",
        "flagging all (33,295)",
    ]
    assert ax.lines[1].get_xydata()[0].tolist() == pytest.approx([0.00485, 30555])


def test_a_comparison_puts_only_like_units_on_one_axis(spend):
    rows = texts(plot(spend, "comparison").get_yticklabels())
    assert rows[0] == "RMSE" and "MAE" in rows
    assert "R²" not in rows and "WAPE" not in rows
    ax = plot(spend, "comparison", metric="mae")
    assert ax.lines[1].get_xdata()[0] == pytest.approx(161.307 - 213.721, abs=0.001)
    assert keys(ax) == ["better"]
    assert plot(spend, "comparison", metric="wape").get_xlabel().endswith("(percentage points)")


def test_slices_show_the_chosen_metric(claims):
    ax = plot(claims, "slices", metric="accuracy")
    assert ax.get_xlabel() == "Accuracy (higher is better)"
    assert "health = poor" in " ".join(texts(ax.get_yticklabels()))


@pytest.mark.filterwarnings("ignore:Glyph")  # a machine may have no Chinese font
@pytest.mark.parametrize("report", ["claims", "spend", "tags", "awkward", "awkward_scores"])
def test_every_plot_draws_inside_its_figure(report, request):
    results = request.getfixturevalue(report)
    for kind in (kind for kind in KINDS if panels(Lookup(results), kind)):
        ax = plot(results, kind)
        ax.figure.draw_without_rendering()
        box, edge = ax.get_tightbbox(), ax.figure.bbox.padded(1)
        assert edge.contains(*box.min) and edge.contains(*box.max), kind


def test_labels_stay_literal_whatever_the_callers_settings(awkward_scores):
    ax = Figure().add_subplot()
    with matplotlib.rc_context({"text.usetex": True}):
        plot(awkward_scores, "roc", ax)
    assert [key.split(" (")[0] for key in keys(ax)[:2]] == ["_@octocat #12", "$\\x{$"]
    ax.figure.savefig(io.BytesIO())


def test_the_svg_overview_holds_labels_as_text_and_never_varies(awkward):
    svg = overview(awkward, "svg")
    words = set(" ".join(ElementTree.fromstring(svg).itertext()).split())
    assert {"<b>bold</b>", "$\\x{$", "汉字标签"} <= words
    assert overview(awkward, "svg") == svg
    assert not pyplot.get_fignums()


def test_a_metric_is_drawn_for_each_model_beside_its_baseline(spend):
    ax = plot(spend, "metric", metric="rmse")
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([747.774, 768.841], abs=1e-3)
    assert keys(ax) == ["baseline"]


def test_a_trend_keeps_its_bins_in_order_with_their_intervals():
    size = np.repeat([5, 50, 500], 200)
    pred = np.arange(600) % 10 >= np.repeat([1, 2, 3], 200)
    report = fourfold.evaluate(grade="ok", by="size:10,100", data={"ok": pred, "size": size})
    ax = plot(report.results, "trend")
    assert texts(ax.get_xticklabels()) == ["under 10", "10 to 100", "100 and over"]
    assert ax.lines[0].get_ydata() == pytest.approx([0.9, 0.8, 0.7])
    [(_, low), (_, high)] = ax.collections[0].get_segments()[1]
    assert 0.73 < low < 0.8 < high < 0.86
