"""From packets to numbers: the flow meter and the behaviour windows."""
