"""spark-submit --packages DELTA jobs/forecast.py CONFIG --output OUTPUT"""

from shelfcast.cli import job

job("run")
