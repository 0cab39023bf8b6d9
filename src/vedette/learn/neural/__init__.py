"""The methods that are PyTorch networks.

- `layers` holds the shared pieces, and `base` what makes a network a scikit-learn classifier.
  `graphs` exports one.
- `supervised` learns from labels: MLP, CNN and LSTM.
- `ppo` and `dqn` learn from rewards. Each has an agent, which takes any network and any task,
  and a classifier, for which the state is a row, the action a class and the reward its being right.
"""
