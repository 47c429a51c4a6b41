"""Where Spark meets the models."""
