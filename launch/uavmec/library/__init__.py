"""What `import uavmec` gives. Each command of the same name is a thin layer over it.

Heavy imports go inside the functions, so that `uavmec --help` stays quick.
"""
