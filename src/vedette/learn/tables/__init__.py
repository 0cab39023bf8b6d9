"""Flow tables as they are published and as people save them.

- `sources` lists folders and unpacks archives; `dialect` and `files` read one file.
- `layouts` and `cic` know the data sets' columns, and `labels` their labels.
- `table` joins the files, and `screening` finds the columns that would flatter a model.

A cell is read exactly or refused by name. Nothing here needs a training library.
"""

from vedette.learn.choices import Meter
from vedette.learn.tables.labels import BENIGN
from vedette.learn.tables.screening import screen
from vedette.learn.tables.table import Table, listed, read_table

__all__ = ["BENIGN", "Meter", "Table", "listed", "read_table", "screen"]
