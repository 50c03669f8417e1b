"""From a results table to statistics, figures and a page."""
