"""The tuner and its file."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from reference import assert_close, direct_sum, sums_along

import faltung

TITLE = "faltung tuning file, version 1\n"
X = np.random.default_rng(0).standard_normal((1, 2, 24, 24), dtype=np.float32)
W = np.random.default_rng(1).standard_normal((3, 2, 5, 5), dtype=np.float32)


@pytest.fixture
def use(monkeypatch, tmp_path):
    """Points the tuner at a new file. A process remembers what it knows for each path."""

    def switch(name, contents=None):
        path = tmp_path / name
        if contents is not None:
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        monkeypatch.setenv("FALTUNG_TUNING_FILE", str(path))
        return path

    return switch


def entries(path):
    lines = path.read_text().splitlines()[1:]
    return [line.split(" | ") for line in lines if not line.startswith("#")]


def warnings_of_tuned_calls():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for x in X, X, X[..., 1:]:
            assert_close(faltung.conv2d(x, W, tune=True), direct_sum(x, W))
    return [str(each.message) for each in caught]


def test_the_winner_is_saved_by_problem_and_thread_count(use):
    path = use("new/folder/tuning.txt")
    assert faltung.tuning_file() == str(path)
    plan = faltung.explain(X, W, tune=True, threads=1)
    timed = [each.seconds for each in plan.candidates if each.seconds]
    assert plan.tuned
    assert len(timed) > 1
    assert timed[0] == min(timed)
    assert path.read_text().startswith(TITLE)
    [[_, threads, problem, algorithm, detail, _]] = entries(path)
    assert (threads, algorithm, detail) == ("1", plan.algorithm, plan.candidates[0].detail)
    assert problem.startswith("float32 input (1, 2, 24, 24), weight (3, 2, 5, 5)")
    for options in {"threads": 1}, {"threads": 2}, {"threads": 1, "algorithm": "fft"}:
        faltung.Filter(W, tune=True, **options)(X)
    assert len(entries(path)) == 3
    assert os.listdir(path.parent) == ["tuning.txt"]


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: "# My notes\n" + text.replace(" | ", "\t|").rstrip(),
    ],
)
def test_only_tuned_calls_obey_the_file(use, saved_as):
    first = use("first")
    worst = faltung.explain(X, W, tune=True).candidates[-1]
    [entry] = entries(first)
    text = saved_as(TITLE + " | ".join([*entry[:3], worst.algorithm, worst.detail, "1.5"]) + "\n")
    second = use("second", text)
    assert faltung.explain(X, W).candidates[0].detail != worst.detail
    assert not faltung.explain(X, W).tuned
    assert faltung.explain(X, W, tune=True).candidates[0].detail == worst.detail
    assert second.read_bytes() == text.encode()
    assert warnings_of_tuned_calls() == []


def test_lines_of_the_first_release_keep_their_meaning(use):
    """It wrote these problems. Its signals were images of one row, and still are."""
    released = {
        "float32 input (1, 2, 24, 24), weight (4, 1, 5, 5), output (1, 4, 12, 19), stride (2, 1), "
        "padding ((1, 2), (0, 3)) of edge, dilation (1, 2), 2 groups, planar to planar": (
            (1, 2, 24, 24),
            (4, 1, 5, 5),
            {
                "stride": (2, 1),
                "padding": ((1, 2), (0, 3)),
                "dilation": (1, 2),
                "groups": 2,
                "border": "edge",
            },
        ),
        "float32 input (2, 3, 1, 900), weight (2, 3, 1, 300), output (2, 2, 1, 601), "
        "planar to planar, separable": ((2, 3, 900), (2, 3, 300), {}),
    }
    first, rng = use("first"), np.random.default_rng(0)
    faltung.explain(X, W, tune=True)
    for number, (problem, (*shapes, options)) in enumerate(released.items()):
        arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
        worst = faltung.explain(*arrays, **options).candidates[-1]
        line = " | ".join(
            [entries(first)[0][0], "1", problem, worst.algorithm, worst.detail, "2.9"]
        )
        path = use(f"released{number}", f"{TITLE}{line}\n")
        assert (
            faltung.explain(*arrays, **options, tune=True, threads=1).candidates[0].detail
            == worst.detail
        )
        faltung.conv3d(X[0], W[0], tune=True)
        assert path.read_text().splitlines()[2] == line


def test_volumes_are_tuned(use):
    path, (x, w) = use("volume"), (X.reshape(8, 12, 12), W[:, 0])
    plan = faltung.explain(x, w, tune=True)
    assert sum(each.seconds is not None for each in plan.candidates) > 1
    assert entries(path)[0][2].startswith("float32 input (1, 1, 8, 12, 12), weight (1, 1, 3, 5, 5)")
    assert_close(faltung.conv3d(x, w, tune=True), sums_along(x, w, (0, 1, 2)))


def test_other_processors_entries_stay_and_outdated_ones_are_replaced(use):
    first = use("first")
    faltung.explain(X, W, tune=True)
    [entry] = entries(first)
    other = ["Another CPU", *entry[1:3], "newer", "plan", "2.0"]
    outdated = [*entry[:4], "no such plan", "1.0"]
    second = use("second", TITLE + " | ".join(other) + "\n" + " | ".join(outdated) + "\n")
    plan = faltung.explain(X, W, tune=True)
    assert entries(second)[0] == other
    assert [each[4] for each in entries(second)[1:]] == [plan.candidates[0].detail]


def test_damaged_lines_give_one_warning_and_the_rest_is_kept(use):
    good = "CPU | 2 | problem | fft | plan | 3.0\n"
    path = use("damaged", TITLE + good + "CPU | two | a | b | c | 1\n\0\1\nCPU | 2 | cut o")
    [warning] = warnings_of_tuned_calls()
    assert "3 damaged lines" in warning
    assert str(path) in warning
    assert good in path.read_text()
    assert len(entries(path)) == 3


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"Dear diary\n", "not one of faltung's"),
        (b"# Only a heading\n", "not one of faltung's"),
        (bytes(range(256)), "not one of faltung's"),
        (b"faltung tuning file, version 2\nnew things\n", "later version"),
    ],
)
def test_a_foreign_file_gives_one_warning_and_is_left_alone(use, contents, cause):
    path = use("foreign", contents)
    [warning] = warnings_of_tuned_calls()
    assert cause in warning
    assert path.read_bytes() == contents


def test_an_unusable_path_gives_one_warning(use):
    use("file", "")
    use("folder").mkdir()
    os.mkfifo(use("pipe"))
    for name in "file/below", "folder", "pipe":
        use(name)
        [warning] = warnings_of_tuned_calls()
        assert "cannot be" in warning


def test_a_link_is_followed(use):
    real = use("real", "")
    link = use("link")
    link.symlink_to(real)
    assert warnings_of_tuned_calls() == []
    assert link.is_symlink()
    assert len(entries(real)) == 2


def test_processes_that_tune_at_once_lose_nothing(use):
    path = use("shared")
    script = (
        "import sys, faltung, numpy as np\n"
        "for side in range(8, 20):\n"
        "    faltung.conv2d(np.ones((side, int(sys.argv[1]))), np.eye(3), tune=True)"
    )
    children = [
        subprocess.Popen([sys.executable, "-W", "error", "-c", script, str(width)])
        for width in range(10, 16)
    ]
    assert [child.wait(120) for child in children] == [0] * 6
    assert len({each[2] for each in entries(path)}) == len(entries(path)) == 72


def test_the_command_shares_the_file(use):
    path = use("command")
    command = Path(__file__).parents[2] / "build/bin/faltung"
    table = subprocess.check_output([command, "tune", "1,2,24,24", "3,2,5,5"], text=True)
    assert "clock ms" in table
    assert str(path) in table
    before = path.read_text()
    assert faltung.explain(X, W, tune=True).candidates[0].detail == entries(path)[0][4]
    assert path.read_text() == before
