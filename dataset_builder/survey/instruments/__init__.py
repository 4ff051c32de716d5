"""The wordings of a survey: their files, translations and checks."""
