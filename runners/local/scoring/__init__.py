"""The score readout for local models: computes the probability of every choice of a request."""
