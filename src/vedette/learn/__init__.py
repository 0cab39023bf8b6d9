"""The workbench: tables, selectors, estimators, evaluation and reproductions."""
