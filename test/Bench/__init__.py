"""Ten kernels beside Triton's: counted on the simulator, or timed on a GPU by the kit."""
