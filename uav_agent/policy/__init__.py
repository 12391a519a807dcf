"""What a policy takes and gives, and running one. Simulation and flight share all of it."""
