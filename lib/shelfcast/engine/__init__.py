"""Where Spark meets NumPy: series as rows, and the grouped pass over them."""
