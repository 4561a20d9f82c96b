"""Principals: each is a belief and a rule for the next offer."""
