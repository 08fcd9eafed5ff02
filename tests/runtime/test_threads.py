"""Work that is spread over threads gives what one thread gives."""

import threading
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import stego
from stego.formats.mark.v2 import stages
from stego.images.homographies import shift
from stego.system.threads import WITHOUT_BLAS_THREADS, Background, ahead, in_threads

from helpers import photo, same_pixels

pytestmark = pytest.mark.filterwarnings("ignore:in this cover")


@pytest.fixture(autouse=True)
def _three_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")


@pytest.mark.parametrize("each", [in_threads, ahead])
def test_items_run_side_by_side_and_come_back_in_order(each):
    meeting = threading.Barrier(3, timeout=30)
    assert list(each(lambda x: (meeting.wait(), x)[1], "abc")) == ["a", "b", "c"]


@pytest.mark.parametrize("each", [in_threads, ahead])
def test_nested_work_does_not_wait_for_a_free_thread(each):
    def total(depth):
        return sum(each(total, [depth - 1] * 5)) if depth else 1

    assert total(3) == 125


@pytest.mark.parametrize("each", [in_threads, ahead])
def test_an_error_in_any_thread_reaches_the_caller(each):
    with pytest.raises(ZeroDivisionError):
        list(each(lambda x: 1 / x, [3, 2, 1, 0, 1]))


def test_a_caller_who_stops_early_is_spared_the_rest():
    begun = []
    assert next(ahead(lambda x: begun.append(x) or x, range(100))) == 0
    assert len(begun) <= 3


@pytest.mark.parametrize("is_early", [True, False])
def test_a_job_runs_once(is_early):
    runs = []
    job = Background(lambda: runs.append(1) or len(runs), is_early)
    assert (job.result(), job.result()) == (1, 1)


def test_numpy_gets_its_threads_back():
    def counts():
        numpys = [x for x in threadpool_info() if "numpy" in x["filepath"]]
        return {each["num_threads"] for each in numpys}

    with threadpool_limits(2, "blas"):
        before = counts()
        with WITHOUT_BLAS_THREADS:
            assert counts() <= {1}
        assert counts() == before


def test_the_nets_give_the_same_in_tiles(monkeypatch):
    runtime, image = stego.load("mark-2").scheme.runtime, photo(3, (523, 301))
    random = np.random.default_rng(0)
    signs, pilots = (random.normal(size=x).astype("f") for x in ((38, 66, 21), (304, 528)))

    def results():
        planes = stages.planes_of(runtime, image)
        cover = planes[:, [1, 1, 1]] / 255
        masks = stages.masks_of(runtime, cover, np.array([[0.5, 0.3]], "f"))
        residual = stages.residual_of(runtime, masks, signs, pilots)
        return planes[:, 0], stages.llrs_of(runtime, planes, 1), residual

    monkeypatch.setattr(stages, "_TILE_BLOCKS", 16)
    tiled = results()
    monkeypatch.setattr(runtime, "tile_reach", None)
    for ours, whole in zip(tiled, results(), strict=True):
        assert np.abs(ours - whole).max() < 0.002 * whole.std()


def test_a_whole_shift_is_cut_out_as_it_would_be_sampled():
    runtime = stego.load("mark-2").scheme.runtime
    planes = np.random.default_rng(0).normal(size=(1, 2, 160, 64)).astype("f")
    extent = np.array([-16, 16]), np.array([64, 192])
    cut, sampled = (stages.placed(runtime, planes, shift(5 + x, -9), *extent) for x in (0, 2e-4))
    assert np.abs(cut[0] - sampled[0]).max() < 0.01
    assert np.array_equal(cut[1], sampled[1])
    assert 0 < cut[1].mean() < 1


@pytest.mark.slow
def test_a_container_does_not_depend_on_the_number_of_threads(monkeypatch):
    cover = photo(3, (1400, 900))
    threaded = stego.hide(cover, "a text")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert same_pixels(stego.hide(cover, "a text"), threaded)


@pytest.mark.slow
def test_a_batch_is_reported_in_its_order_past_a_bad_file(cli):
    names = ["a.png", "b.png", "c.png", "d.png"]
    for name, side in zip(names, (600, 200, 200, 200), strict=True):
        photo(3, (side, side)).save(name)
    Path("c.png").write_bytes(b"no photo")
    hidden = cli("hide", *names, "--mark", "ID-1", "-o", "out")
    assert hidden.status == 2
    assert sorted(names, key=lambda name: hidden.err.rindex(name)) == names
    cli("hide", "d.png", "--mark", "ID-2", "-o", "other.png")
    revealed = cli("reveal", "out/a.png", "b.png", "other.png")
    assert revealed.status == 1
    assert revealed.out.index("ID-1") < revealed.out.index("ID-2")
