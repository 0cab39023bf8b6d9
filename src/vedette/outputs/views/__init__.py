"""The views that the report and the console share.

- Pages are rendered here, from Jinja templates that escape everything. They need no script to be
  read, and load nothing from anywhere else.
- Charts are SVG, placed in percentages so that they fit any width while their text keeps its size.
- No element has a `style` attribute or an inline handler, so a content security policy can forbid
  both.
- A severity or a state is always a shape and a word as well as a colour.
"""
