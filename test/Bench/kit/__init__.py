"""What goes to the machine with the GPU. It imports nothing else of the checkout."""
