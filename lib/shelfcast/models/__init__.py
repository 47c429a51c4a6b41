"""Forecasting models. They take arrays for many series and know nothing of Spark."""
