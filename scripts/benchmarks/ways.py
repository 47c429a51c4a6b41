"""A run by one of the ways in: ways.py (command | python | submit) CONFIG OUTPUT SETTING...

Prints the summary, then how many jobs Spark ran.
"""

import json
import sys

import shelfcast
from shelfcast.cli import job
from shelfcast.session import session

if __name__ == "__main__":
    way, config, output, *settings = sys.argv[1:]
    if way == "python":
        checked = shelfcast.load(config, settings)
        history = session().read.parquet(checked.input.history)
        print(json.dumps(shelfcast.run(checked, history, output=output).summary))
    else:
        sys.argv[1:] = [config, "--output", output, "--json", *(f"--set={s}" for s in settings)]
        job("run")
    print(session().sparkContext._jsc.sc().dagScheduler().numTotalJobs())
