from edgepad_tools.bench import evaluate


def test_the_benchmark_runs():
    figures = list(evaluate.measure(quick=True))
    assert len(figures) == 8
    assert all(figure.value > 0 for figure in figures)
