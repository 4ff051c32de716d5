"""The generate readout for local models: samples the text of a reply."""
