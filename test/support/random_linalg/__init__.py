"""Seeded random linalg programs, run against upstream's lowering for the CPU.

    PYTHONPATH=test build/venv/bin/python -m support.random_linalg --first 1000 --count 5000

Results are compared bit for bit. Elementwise ops have one right result, and whatever is summed is
a whole number small enough that the order cannot matter. Only what follows a softmax has a
tolerance. A failure is shrunk, and saved as a file that test/Workloads can run.
"""

from ..campaign import Failure, OracleError
from .generate import generate
from .trial import shrink, try_program

__all__ = ["Failure", "OracleError", "generate", "shrink", "try_program"]
