"""An LSTM over the window, joined to a dense branch over the tags."""

from keras import layers

from shelfcast.models.neural.net import (
    Net,
    Shape,
    Tensor,
    as_sequence,
    dense,
    regression_head,
    stacked_lstm,
)


def build(shape: Shape) -> Net:
    return Net(shape, _body)


def _body(window: Tensor, tags: Tensor, shape: Shape) -> Tensor:
    branches = [stacked_lstm(as_sequence(window), shape), dense(tags, 2 * shape.width)]
    return regression_head(dense(layers.Concatenate()(branches), 2 * shape.width), shape)
