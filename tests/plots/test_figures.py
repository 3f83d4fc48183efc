import subprocess
import sys
import warnings
from dataclasses import replace
from itertools import pairwise

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.text import Text
from showcase import BOOK, FIXED, LONG_NAMES, MATH, SCRIPT, digits, mixed, numbers, shapes

import nearkin
from nearkin import plots
from nearkin.data import Column
from nearkin.errors import NearkinError
from nearkin.evaluation import diagnose
from nearkin.evaluation.evaluate import evaluate
from nearkin.model import describe
from nearkin.plots import fonts
from nearkin.plots.analysis import Analysis
from nearkin.plots.files import render
from nearkin.plots.labels import abbreviate
from nearkin.tables.kinds import NUMBER

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture
def any_fonts():
    """Let a test pass where no Chinese font is installed. A mark would lose to the module's."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No installed font|Glyph")
        yield


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def points(figure):
    return figure.axes[0].collections[-1]


@pytest.mark.parametrize("shape", shapes())
def test_every_kind_draws_every_shape_of_table(shape, monkeypatch):
    monkeypatch.setattr("nearkin.plots.points.REGION_STEPS", (16, 12))
    monkeypatch.setattr("nearkin.plots.points.TOP_COLUMNS", 2)
    analysis = Analysis(shapes()[shape], options=FIXED)
    for kind in plots.KINDS:
        if analysis.regression and kind in ("precision-recall", "lift", "calibration"):
            with pytest.raises(NearkinError, match="needs classes"):
                plots.draw(analysis, kind)
            continue
        figure = plots.draw(analysis, kind)
        figure.draw_without_rendering()
        assert figure.get_suptitle()
        assert all(axes.has_data() for axes in figure.axes)


def test_a_scatter_shows_each_row_with_its_class_in_colour_and_marker():
    data = numbers(60, classes=3)
    figure = plots.scatter(data, "c0", "c1")
    drawn = points(figure)
    place = {tuple(row): at for at, row in enumerate(data.rows.tolist())}
    rows = [place[tuple(spot)] for spot in drawn.get_offsets().tolist()]
    assert sorted(rows) == list(range(60))
    for looks in (map(tuple, drawn.get_facecolors()), map(id, drawn.get_paths())):
        pairs = set(zip(data.y[rows], looks, strict=True))
        assert len(pairs) == len({look for _, look in pairs}) == 3
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("c0", "c1")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["0", "1", "2"]


def test_no_two_classes_look_alike_and_the_smallest_of_very_many_are_merged():
    legend = plots.scatter(numbers(200, classes=40)).legends[0]
    assert len({(mark.get_color(), mark.get_marker()) for mark in legend.legend_handles}) == 30
    assert legend.get_texts()[-1].get_text() == "11 other classes"


def test_a_column_is_found_by_its_name_or_else_by_its_position_in_the_file():
    axes = plots.draw(mixed(), x="4", y="$label$").axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("joined", "$label$")
    data = numbers(20)
    schema = replace(data.schema, columns=(Column("2", NUMBER), Column("b", NUMBER)))
    assert plots.draw(replace(data, schema=schema), x="2").axes[0].get_xlabel() == "column 2"


def test_columns_that_are_left_open_are_those_that_tell_most():
    data = numbers(200, columns=40)
    assert plots.scatter(data).axes[0].get_xlabel() == "c39"
    assert plots.scatter(data, x="c3").axes[0].get_ylabel() == "c39"
    assert "6 of the 40 columns" in words(plots.draw(data))


def test_the_pair_grid_has_every_pair_and_its_legend_lies_on_the_figure():
    figure = plots.draw(numbers(30, columns=3))
    figure.draw_without_rendering()
    assert len(figure.axes) == 6
    assert figure.bbox.count_contains(figure.legends[0].get_window_extent().corners()) == 4


def test_a_crowd_is_thinned_but_keeps_its_outliers_and_its_rare_class():
    data = numbers(200_000)
    data.rows[77], data.y[:5] = (9.0, -9.0), 2
    figure = plots.scatter(data, "c0", "c1")
    drawn = points(figure).get_offsets().tolist()
    assert len(drawn) < 40_000
    assert [9.0, -9.0] in drawn
    assert sorted(drawn[-5:]) == sorted(data.rows[:5].tolist())
    assert "drawn once" in words(figure)


def test_rows_that_cannot_be_drawn_are_counted():
    data = mixed()
    absent = np.isnan(data.rows[:, [0, 2]]).any(axis=1).sum()
    assert f"Not drawn: {absent} rows" in words(plots.scatter(data, MATH, "joined"))


def test_each_region_has_the_colour_of_the_class_that_lives_there():
    figure = plots.regions(numbers(60), "c0", "c1", options=FIXED)
    image = figure.axes[0].images[0].get_array()
    low, high = (matplotlib.colors.to_rgb(h.get_color()) for h in figure.legends[0].legend_handles)
    assert np.allclose(image[0, :, :3], low)
    assert np.allclose(image[-1, :, :3], high)


def test_the_figures_of_a_model_show_the_numbers_of_the_library():
    data = mixed()
    analysis, result = Analysis(data, options=FIXED), evaluate(data, FIXED)
    shown = np.zeros((3, 3), int)
    for text in plots.confusion(analysis).axes[0].texts:
        shown[text.get_position()[::-1]] = int(text.get_text())
    assert shown.tolist() == result.scores["confusion"]["counts"]
    curve = plots.error_by_k(analysis).axes[0].lines[0]
    assert dict(curve.get_xydata().tolist()) == diagnose.error_by_k(analysis.model)
    bars = [bar.get_width() for bar in plots.weights(analysis).axes[0].patches]
    assert bars == list(describe.column_weights(analysis.model).values())
    rings = plots.mistakes(analysis, "__proto__", "joined").axes[0].lines[0]
    assert rings.get_xdata().tolist() == data.rows[result.mistakes(), 3].tolist()


def test_a_test_table_that_was_read_on_its_own_is_matched_by_name():
    data = mixed()
    schema = replace(data.schema, columns=data.schema.columns[::-1])
    test = replace(data, schema=schema, rows=data.rows[:, ::-1].copy())
    figure = plots.confusion(data, options=replace(FIXED, k=1), split={"test": test})
    assert "0 wrong of 90" in words(figure)


def test_an_estimator_is_drawn_with_its_own_rows_and_settings():
    data = numbers(40)
    estimator = nearkin.KNNClassifier(7, metric="euclidean", scale="none", weights="uniform")
    with pytest.raises(NearkinError, match="call fit first"):
        plots.error_by_k(estimator)
    estimator.fit(data.rows, data.y)
    assert "k = 7, as given" in words(plots.error_by_k(estimator))
    assert len(points(plots.scatter(estimator)).get_offsets()) == 40


def test_a_misread_picture_stands_beside_its_neighbours():
    data = digits(120)
    data.y[10] = 7  # It is a 0.
    figure = plots.mistakes(data, options=BOOK)
    assert "7 read as 0 0 33% 0 33% 0 33%" in words(figure)
    assert any(np.array_equal(tile.get_array(), ~data.rows[10]) for tile in figure.axes[0].images)
    assert len(plots.draw(data).axes[0].images) == np.bincount(data.y).clip(max=12).sum()


def test_a_model_that_misreads_nothing_says_so():
    data = digits(20)
    figure = plots.mistakes(data, options=replace(BOOK, k=1), split={"test": data})
    assert "0 of 20 pictures misread" in words(figure)


@pytest.mark.parametrize("kind", ["scatter", "confusion", "weights"])
def test_names_stay_text_whatever_the_user_has_set(kind):
    with matplotlib.rc_context({"text.usetex": True}):
        figure = plots.draw(mixed(), kind, options=FIXED)
    own = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    assert MATH in [text.get_text() for text in own]
    assert not any(text.get_parse_math() or text.get_usetex() for text in own)
    assert SCRIPT.encode() not in render(figure, "svg")


@pytest.mark.parametrize("most", [10, 22, 28])
def test_names_that_are_cut_keep_the_part_that_tells_them_apart(most):
    for short, part in zip(abbreviate(LONG_NAMES, most), ["Fir", "Sec", "生", "熟"], strict=True):
        assert part in short and len(short) <= most + 5
    alike = ["a" * length for length in range(40, 70)]
    assert len(set(abbreviate(alike, most))) == len(alike)


@pytest.mark.usefixtures("any_fonts")
@pytest.mark.parametrize("kind", ["scatter", "confusion", "weights"])
def test_long_names_of_classes_and_columns_stay_apart(kind):
    data = numbers(40, columns=4, classes=4)
    schema = replace(data.schema, columns=tuple(Column(name, NUMBER) for name in LONG_NAMES))
    data = replace(data, schema=schema, y=np.array(LONG_NAMES)[data.y])
    figure = plots.draw(data, kind, options=FIXED)
    texts = figure.legends[0].get_texts() if figure.legends else figure.axes[0].get_yticklabels()
    assert len({text.get_text() for text in texts}) == 4


@pytest.mark.usefixtures("any_fonts")
@pytest.mark.parametrize("name", ["比较不满意的客", "WWWWWWW", "iii"])
def test_tick_labels_are_tilted_where_they_would_touch(name):
    data = numbers(50, classes=5)
    data = replace(data, y=np.array([f"{name}{c}" for c in data.y]))
    figure = plots.confusion(data, options=FIXED)
    figure.draw_without_rendering()
    ticks = figure.axes[0].get_xticklabels()
    assert bool(ticks[0].get_rotation()) == (name != "iii")
    boxes = [tick.get_window_extent() for tick in ticks]
    assert ticks[0].get_rotation() or not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_nothing_but_the_curve_looks_like_a_point_of_the_error_against_k():
    axes = plots.error_by_k(numbers(40), options=FIXED).axes[0]
    assert axes.get_legend() is None
    assert [line.get_marker() for line in axes.lines] == ["o", "None"]
    assert list(axes.lines[1].get_xdata()) == [FIXED.k] * 2


def test_a_label_that_starts_with_an_underscore_is_in_the_legend():
    assert "_under" in words(plots.scatter(mixed()).legends[0])


def test_chinese_labels_are_drawn_with_a_font_that_has_them():
    data = numbers(20)
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure = plots.scatter(replace(data, y=np.array(["喜欢", "不喜欢"])[data.y]))
    if caught:
        pytest.skip("no Chinese font is installed")
    figure.draw_without_rendering()  # A missing letter would warn here.
    assert len(figure.legends[0].get_texts()[0].get_fontfamily()) == 2


def test_a_font_of_one_weight_is_used_without_a_warning(caplog, monkeypatch):
    manager = font_manager.fontManager
    medium = font_manager.FontEntry(
        str(manager.findfont("STIXGeneral")), name="One Weight", weight=500
    )
    monkeypatch.setattr(manager, "ttflist", [*manager.ttflist, medium])
    monkeypatch.setattr(fonts, "_candidates", lambda: iter([medium]))
    data = numbers(20)
    figure = plots.scatter(replace(data, schema=replace(data.schema, label="\N{SCRIPT SMALL G}")))
    assert figure.legends[0].get_title().get_fontfamily()[1] == "One Weight"
    render(figure, "png")
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_letters_that_no_font_has_get_one_warning_with_the_cure(monkeypatch):
    monkeypatch.setattr(fonts, "_candidates", lambda: iter(()))
    data = numbers(20)
    with pytest.warns(UserWarning, match="Install a font") as caught:
        render(plots.scatter(replace(data, y=np.array(["甲", "乙"])[data.y])), "png")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("data", "given", "message"),
    [
        (mixed(), {"kind": "pie"}, "no plot called 'pie'"),
        (mixed(), {"x": "nope"}, 'no column "nope"'),
        (mixed(), {"y": "who"}, "not read as a feature.*\n.*`y`"),
        (mixed(), {"kind": "weights", "x": "joined"}, "Leave out `x`"),
        (mixed(), {"kind": "regions", "x": "joined", "y": "joined"}, "two different"),
        (numbers(9, columns=1), {"kind": "regions"}, "two different"),
        (replace(numbers(9), y=None), {}, "no labels"),
        (digits(9), {"kind": "pairs"}, "these are pictures"),
        (digits(9), {"kind": "weights"}, "no columns"),
    ],
)
def test_a_plot_that_cannot_be_made_says_why(data, given, message):
    with pytest.raises(NearkinError, match=message):
        plots.draw(data, **given)


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_the_name_picks_the_format_and_the_same_data_gives_the_same_bytes(tmp_path, name, start):
    written = []
    for _ in range(2):
        plots.save(plots.scatter(mixed()), tmp_path / name)
        written.append((tmp_path / name).read_bytes())
    assert written[0].startswith(start)
    assert written[0] == written[1]


def test_another_format_is_refused_and_the_file_is_left_alone(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("kept")
    with pytest.raises(NearkinError, match="PNG, SVG or PDF"):
        plots.save(plots.scatter(numbers(9)), path)
    assert path.read_text() == "kept"


def test_drawing_leaves_pyplot_and_the_settings_alone():
    code = """
import sys
from nearkin import plots, samples
import matplotlib
before = matplotlib.rcParams.copy()
assert plots.scatter(samples.dating(20))._repr_png_()[0].startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules
assert dict.__eq__(before, matplotlib.rcParams)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
