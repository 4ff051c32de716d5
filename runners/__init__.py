"""Sends requests to a model and stores the replies, independently of any study."""
