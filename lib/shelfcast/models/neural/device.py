"""Loading Keras quietly, and choosing where it computes."""

import logging
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np

from shelfcast.errors import InputError


@cache
def _has_gpu() -> bool:
    """Also the first import of Keras, so this is where its back end is set up."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with _no_native_output():
        import keras

        if keras.backend.backend() == "torch":
            import torch

            return bool(torch.cuda.is_available())
        if keras.backend.backend() == "jax":
            import jax

            return bool(jax.default_backend() == "gpu")
        import tensorflow

        logging.getLogger("tensorflow").setLevel(logging.ERROR)
        gpus = tensorflow.config.list_physical_devices("GPU")
    for gpu in gpus:
        with suppress(RuntimeError):  # Too late, if the caller has used the GPU already.
            tensorflow.config.experimental.set_memory_growth(gpu, True)
    return bool(gpus)


@contextmanager
def _no_native_output() -> Iterator[None]:
    """TensorFlow writes its greetings straight to the file descriptor."""
    saved = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def network_device(wanted: str) -> str:
    if _has_gpu() and wanted != "cpu":
        return "gpu"
    if wanted == "gpu":
        raise InputError("`device` is gpu, but Keras finds no GPU on the driver.")
    return "cpu"


@contextmanager
def computing_on(device: str, seed: int) -> Iterator[None]:
    """Seeded, with mixed precision on a GPU. The caller's policy and random state come back."""
    import keras

    policy, states = keras.config.dtype_policy(), (random.getstate(), np.random.get_state())
    keras.config.set_dtype_policy("mixed_float16" if device == "gpu" else "float32")
    keras.utils.set_random_seed(seed)
    try:
        with keras.device(f"{device}:0"):
            yield
    finally:
        keras.config.set_dtype_policy(policy)
        random.setstate(states[0])
        np.random.set_state(states[1])
