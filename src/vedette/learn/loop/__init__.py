"""Closing the loop: what a sensor's knowledge base and its operator teach the model.

- `traffic` draws simulated windows from fixed seeds: some to rehearse while learning, and others,
  the reference set, that a new model must pass in `promotion`.
- `verdict_policy` learns from false verdicts which alerts to suppress, as far as `caution` lets it.
- `retraining` teaches the gate and a family's detector the `corrections`, what they missed or
  misnamed, on features that the `feature_graph` selects.
- `session` does all of that for a state folder. It always starts from version 0, so a withdrawn
  verdict leaves no trace.
- `path_policy` learns which detectors a window should pass.

Only windows that a person has judged are learned from, never the sensor's own output.
"""
