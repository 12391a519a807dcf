"""The station during a flight: the recorder, the live page's server, and the operator's orders."""
