"""The catalogues of hardware, models, libraries and prices, and the fitted constants."""
