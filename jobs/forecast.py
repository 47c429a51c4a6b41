"""spark-submit --packages DELTA jobs/forecast.py CONFIG --output OUTPUT"""

import sys

from shelfcast.cli import app

app(["run", *sys.argv[1:]], prog_name="shelfcast")
