"""LSTM-FCN (Karim et al., 2018), joined to the tags, with a regression head."""

from keras import layers

from shelfcast.models.neural.net import Net, Shape, Tensor, as_sequence, dense, regression_head


def build(shape: Shape) -> Net:
    return Net(shape, _body)


def _body(window: Tensor, tags: Tensor, shape: Shape) -> Tensor:
    # The dimension shuffle: the LSTM sees the whole window as one step of many values.
    memory = layers.LSTM(shape.width)(layers.Reshape((1, shape.window))(window))
    sequence = as_sequence(window)
    for filters, size in [(128, 8), (256, 5), (128, 3)]:
        sequence = layers.Conv1D(filters, size, padding="same", kernel_initializer="he_uniform")(
            sequence
        )
        sequence = layers.ReLU()(layers.BatchNormalization()(sequence))
    pooled = layers.GlobalAveragePooling1D()(sequence)
    joined = layers.Concatenate()([memory, pooled, dense(tags, 2 * shape.width)])
    return regression_head(dense(joined, 2 * shape.width, shape.depth), shape)
