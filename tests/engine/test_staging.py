import numpy as np
from numpy.testing import assert_allclose

from shelfcast.config_file import load
from shelfcast.inputs import Inputs
from shelfcast.progress import Progress
from support import config, sales, slow_history_features


def test_a_packed_series_has_its_rows_counts_and_features(spark):
    history = sales(1, 2, days=30).iloc[5:].drop(index=[10, 59])
    history.loc[20, "units"], history.loc[21, "units"] = np.nan, -4
    inputs = Inputs.read(spark, load(config()), history.sample(frac=1, random_state=0))
    staged = inputs.staged(True, Progress(quiet=True))
    counts = {"series": 2, "rows": 53, "gaps": 2, "unknown": 1, "returns": 1, "zeros": 2}
    assert {name: staged.counts[name] for name in counts} == counts
    assert sorted(row.last_seen for row in staged.frame.collect()) == [28, 29]

    panel = staged.sample(staged.layout)
    late = panel.starts.argmax()
    y = history["units"].reindex(range(5, 30), fill_value=0).to_numpy()
    assert_allclose(panel.y[late], [*[np.nan] * 5, *y])
    for name, values in slow_history_features(y, panel.task.spec, {}).items():
        assert_allclose(panel.history[name][late, 5:], values, rtol=1e-5, err_msg=name)
