"""One module for each command, holding a function of the same name.

Each declares its options, and calls the library's function or runs one process of a flight. Heavy
imports go inside, so that `uavmec --help` stays quick.
"""
