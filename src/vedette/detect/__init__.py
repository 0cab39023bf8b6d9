"""From described windows to incidents.

- `ripeness` says which families a window holds enough evidence for. Training uses the same rule.
- `chain` passes ripe windows through the gate, and what it flags through the family detectors.
- Each flagged window is a sighting. By their `ties`, `grouping` gathers the sightings of one attack
  into a case, whichever windows and detectors they came from. `telling` makes a case an incident.
"""
