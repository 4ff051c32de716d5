"""Human aggregates, and the respondent files from which they are computed."""
