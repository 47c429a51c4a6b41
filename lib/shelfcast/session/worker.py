"""Starts local Spark's Python workers, on the installed PySpark in place of Spark's zipped copy.

A zip holds no compiled code, and Python reads the index of each zip and JAR again for every task.
"""

import runpy
import sys

if __name__ == "__main__":
    unpacked = (path for path in sys.path if not path.endswith(".jar"))
    sys.path[:] = sorted(unpacked, key=lambda path: path.endswith(".zip"))
    sys.path_importer_cache.clear()
    runpy.run_module("pyspark.daemon", run_name="__main__")
