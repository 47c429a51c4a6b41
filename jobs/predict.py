"""spark-submit --packages DELTA jobs/predict.py CONFIG --output OUTPUT"""

from shelfcast.cli import job

job("predict")
