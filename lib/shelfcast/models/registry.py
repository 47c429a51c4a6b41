"""Every model, by name."""

from pkgutil import resolve_name

from shelfcast.config import DEFAULT, Config, ModelSpec
from shelfcast.errors import InputError, suggest
from shelfcast.models import classical
from shelfcast.models.base import EACH_SERIES, Model

_CLASSES = {
    "naive": "classical:Naive",
    "seasonal_naive": "seasonal_naive:SeasonalNaive",
    "moving_average": "classical:MovingAverage",
    "drift": "classical:Drift",
    "ses": "smoothing:Ses",
    "holt": "smoothing:Holt",
    "holt_winters": "smoothing:HoltWinters",
    "ets": "smoothing:Ets",
    "arima": "classical:Arima",
    "theta": "classical:Theta",
    "mstl": "classical:Mstl",
    "croston": "classical:Croston",
    "sba": "classical:Sba",
    "tsb": "classical:Tsb",
    "imapa": "classical:Imapa",
    "prophet": "prophet:Prophet",
    "drivers": "drivers.model:Drivers",
    "factors": "drivers.model:Factors",
    "autoregression": "autoregression:Autoregression",
    "elasticity": "drivers.model:Elasticity",
    "xgboost": "trees.models:Xgboost",
    "random_forest": "trees.models:RandomForest",
    "chronos": "chronos:Chronos",
    "mlp": "neural.models:Mlp",
    "lstm": "neural.models:Lstm",
    "concat_lstm": "neural.models:ConcatLstm",
    "cnn": "neural.models:Cnn",
    "lstm_fcn": "neural.models:LstmFcn",
    "nbeats": "neural.models:Nbeats",
    "deepar": "neural.models:DeepAr",
}
MODELS: dict[str, type[Model]] = {
    name: resolve_name(f"shelfcast.models.{place}") for name, place in _CLASSES.items()
}


def build_models(config: Config) -> dict[str, Model]:
    """The models that the config names, by label, checked before any work starts."""
    named = [spec for spec in config.models if spec.name != DEFAULT]
    models = {spec.label: _build(spec) for spec in named}
    for spec in named:
        models[spec.label].check(config)
        if spec.tune and type(models[spec.label]).search is Model.search:
            raise InputError(f"{spec.name} has no settings to tune. Remove its `tune`.")
    groups = {model.unit for model in models.values() if model.unit} - {EACH_SERIES}
    columns = config.input.group_columns.values()
    for group in groups - set(columns):
        raise InputError(f"'{group}' is no key or attribute to group by. {suggest(group, columns)}")
    if len(groups) > 1:
        raise InputError(f"Models in one run can group by one column, not {sorted(groups)}.")
    return models


def _build(spec: ModelSpec) -> Model:
    settings = spec.model_extra or {}
    if spec.name in MODELS:
        return MODELS[spec.name].parse(settings, f"the settings of model '{spec.label}'")
    classes = classical.class_names() if spec.name[:1].isupper() else []
    if spec.name in classes:
        return classical.ByClassName(name=spec.name, arguments=settings)
    raise InputError(f"There is no model '{spec.name}'. {suggest(spec.name, [*classes, *MODELS])}")
