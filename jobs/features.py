"""spark-submit --packages DELTA jobs/features.py CONFIG --output OUTPUT"""

from shelfcast.cli import job

job("features")
