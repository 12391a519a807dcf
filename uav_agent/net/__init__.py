"""ZeroMQ sockets, their keys, and the messages that they carry."""
