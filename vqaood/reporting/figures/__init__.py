"""The report's figures. `of_*` gathers what a figure shows, and `*_plots` draws it."""
