"""Starts MPI jobs for the tests, the demo and the published figures."""
