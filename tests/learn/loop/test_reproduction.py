from vedette.learn.reproduce import Study, knowledge_chain
from vedette.learn.reproduce.knowledge_chain import paths


def test_a_quick_run_needs_no_data_and_its_figures_are_consistent(tmp_path):
    _, costs, rates, selectors, _, verdicts = knowledge_chain.run(Study([tmp_path], [0], True))
    ranked = ("Best for each window", paths.SEARCHED, paths.FULL, paths.EVERY)
    calls = [costs.mean(row, "calls") for row in ranked]
    assert calls == sorted(calls) and calls[0] < calls[-1]
    full = f"healthy: {paths.FULL}"
    assert rates.mean(full, "MTDC") == 1 / (1 - rates.mean(full, "rate"))
    assert selectors.mean("Combined", "XGBoost") > 0.6
    assert verdicts.mean("simulated: all right", "alerts before") > 0
