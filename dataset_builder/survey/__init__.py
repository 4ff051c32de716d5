"""The survey's codebook, wording, identities and prompts."""
