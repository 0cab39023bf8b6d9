"""Training and judging the model that reads packets.

- `examples` runs labelled recordings through the sensor's own tracker, so training and detection
  share one extractor.
- `boosting` fits the stages on the simulator, and then adapts them to real traffic by adding trees
  while rehearsing simulated examples. The default model is the simulator's model adapted to the
  corpus, and a user's model is the default adapted to the user's captures in the same way.
- `thresholds` spends a false-alarm budget, on captures that the stages were not fitted to.
- `recipe` puts those together, and `heldout` repeats it with whole sources left out, beside two
  `baselines`. `trials` scores what only the simulator can offer.
- `study` scores a model on a user's captures, and `site` adapts it to them.
"""
