"""spark-submit --packages DELTA jobs/orders.py CONFIG --output OUTPUT"""

from shelfcast.cli import job

job("orders")
