"""A run by one of the ways in, which prints its summary: ways.py WAY CONFIG OUTPUT SETTING...

WAY is `command`, `spark` (the command with --engine spark), `python`, `submit` or `predict`.
"""

import json
import sys

import shelfcast
from shelfcast.cli import job

if __name__ == "__main__":
    way, config, output, *settings = sys.argv[1:]
    if way == "python":
        import pandas as pd

        checked = shelfcast.load(config, settings)
        history = pd.read_parquet(checked.input.history)
        print(json.dumps(shelfcast.run(checked, history, output=output).summary))
    else:
        sys.argv[1:] = [config, "--output", output, "--json", *(f"--set={s}" for s in settings)]
        if way == "spark":
            sys.argv.append("--engine=spark")
        job("predict" if way == "predict" else "run")
