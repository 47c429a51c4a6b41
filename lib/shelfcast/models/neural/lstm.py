"""An LSTM over the window, which sees the tags at every step."""

from keras import layers

from shelfcast.models.neural.net import (
    Net,
    Shape,
    Tensor,
    as_sequence,
    regression_head,
    stacked_lstm,
)


def build(shape: Shape) -> Net:
    return Net(shape, _body)


def _body(window: Tensor, tags: Tensor, shape: Shape) -> Tensor:
    sequence = layers.Concatenate()([as_sequence(window), layers.RepeatVector(shape.window)(tags)])
    return regression_head(stacked_lstm(sequence, shape), shape)
