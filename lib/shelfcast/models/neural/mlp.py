"""Dense layers over the tags and the window."""

from keras import layers

from shelfcast.models.neural.net import Net, Shape, Tensor, dense, regression_head


def build(shape: Shape) -> Net:
    return Net(shape, _body)


def _body(window: Tensor, tags: Tensor, shape: Shape) -> Tensor:
    joined = layers.Concatenate()([tags, window])
    return regression_head(dense(joined, shape.width, shape.depth), shape)
