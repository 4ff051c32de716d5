"""The tables of the Hub datasets, and the predictions and answer files that other tools produce from them."""
