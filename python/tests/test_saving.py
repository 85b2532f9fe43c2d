"""Graphs in files and in pickles, and the command."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import holdfast as hf
import numpy as np
import pytest
from support import Described, refused, script

SAMPLES = Path(__file__).parents[2] / "tests/store/version_1"


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "holdfast", *words], capture_output=True, text=True, timeout=60
    )


def from_python():
    """What the sample of that name was saved from."""
    g = hf.GraphBuilder()
    table = g.device_buffer(np.arange(6, dtype=np.float32).reshape(2, 3)).named("table")
    rate = g.param(4, np.float32).named("rate")
    g.transform(table, "[](float x, float a) { return a * x; }", table, (rate * 0.5 + 1) / 2)
    return g.build()


def test_shapes_structs_and_arrays_survive_a_file_and_a_pickle(module, tmp_path):
    affine = np.dtype([("scale", np.float32), ("shift", np.int32)])
    g = hf.GraphBuilder()
    g.kernel(module.kernel("affine"), (1, 4), Described(), g.param((2, 1), affine).named("f"))
    g.subgraph(from_python())
    graph = g.build()
    graph.save(tmp_path / "a graph.hfg")
    for opened in (hf.Graph.open(str(tmp_path / "a graph.hfg")), pickle.loads(pickle.dumps(graph))):
        assert [x.kind for x in opened.nodes] == ["kernel", "transform"]
        assert opened.find(hf.Buffer, "table").shape == (2, 3)
        assert opened.find(hf.Buffer, "memory0").dtype == np.float32
        assert opened.find(hf.Param, "f").dtype == affine
    assert copy.deepcopy(graph) is graph


def test_what_cannot_be_saved_or_opened_is_refused(tmp_path):
    g = hf.GraphBuilder()
    g.host(print).named("report")
    graph = g.build()
    with refused('"report"'):
        graph.save(tmp_path / "a.hfg")
    with pytest.raises(hf.GraphError, match="report"):
        pickle.dumps(graph)
    with refused("No such file"):
        hf.Graph.open(tmp_path / "a.hfg")


def test_a_graph_from_cpp_has_dtypes():
    graph = hf.Graph.open(SAMPLES / "every_kind.hfg")
    assert graph.find(hf.Buffer, "result").dtype == np.int32
    assert graph.find(hf.Param, "by").dtype == np.dtype("f4, i4")


def test_the_command_is_the_same_as_in_cpp():
    checked = command("check", SAMPLES / "from_python.hfg")
    assert checked.returncode == 0 and "No mistake" in checked.stdout
    assert command("paint", "x").returncode == 2
    assert Path(sys.executable).with_name("holdfast").exists() or "site-packages" not in hf.__file__


@pytest.mark.gpu
def test_a_graph_goes_from_cpp_to_python_and_back(tmp_path):
    graph = hf.Graph.open(SAMPLES / "every_kind.hfg")
    with graph.instantiate() as run:
        run.set(graph.find(hf.Param, "by"), (3, 0))
        run.write(graph.find(hf.Buffer, "in"), [0, 1, 0, 0, 0, 0])
        run.run()
        assert run.read(graph.find(hf.Buffer, "result"))[:2].tolist() == [107, 11]
    graph.save(tmp_path / "again.hfg")
    printed = command("run", tmp_path / "again.hfg", "--print", "result").stdout
    assert printed == "result: 110 19 9 117 15 0 9 9 5 0 30 2013\n"


@pytest.mark.gpu
def test_a_pickled_graph_has_the_same_bits_in_another_process(tmp_path):
    graph = from_python()
    with graph.instantiate() as run:
        run.set(run.find(hf.Param, "rate"), 0.1), run.run()
        expected = run.read(run.find(hf.Buffer, "table")).tolist()
    (tmp_path / "pickle").write_bytes(pickle.dumps(graph))
    other = script(f"""
        import pickle
        run = pickle.load(open({str(tmp_path / "pickle")!r}, "rb")).instantiate()
        run.set(run.find(hf.Param, "rate"), 0.1), run.run()
        print(run.read(run.find(hf.Buffer, "table")).tolist())""")
    assert other.stdout == f"{expected}\n", other.stderr
