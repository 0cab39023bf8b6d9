"""Detection: model folders, the gate, the chain of detectors, and grouping into incidents."""
