"""Neural networks in plain Keras 3. Keras is imported only when one is trained or restored."""
