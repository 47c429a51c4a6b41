"""Convolutions and pooling over the window, joined to the tags."""

from keras import layers

from shelfcast.models.neural.net import Net, Shape, Tensor, as_sequence, dense, regression_head


def build(shape: Shape) -> Net:
    return Net(shape, _body)


def _body(window: Tensor, tags: Tensor, shape: Shape) -> Tensor:
    sequence = as_sequence(window)
    for _ in range(shape.depth):
        sequence = layers.Conv1D(shape.width, 5, padding="same", activation="relu")(sequence)
        sequence = layers.AveragePooling1D(2, padding="same")(sequence)
    joined = layers.Concatenate()([layers.Flatten()(sequence), tags])
    return regression_head(dense(joined, 4 * shape.width, 2), shape)
