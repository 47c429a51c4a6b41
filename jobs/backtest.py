"""spark-submit --packages DELTA jobs/backtest.py CONFIG --output OUTPUT"""

from shelfcast.cli import job

job("backtest")
