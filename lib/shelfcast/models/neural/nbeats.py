"""N-BEATS (Oreshkin et al., 2020) in its generic form. Each block also sees the tags."""

from keras import layers

from shelfcast.models.neural.net import Net, Shape, Tensor, dense, regression_head


def build(shape: Shape) -> Net:
    return Net(shape, _body)


def _body(window: Tensor, tags: Tensor, shape: Shape) -> Tensor:
    residual, parts = window, []
    for block in range(1, shape.depth + 1):
        hidden = dense(layers.Concatenate()([residual, tags]), shape.width, depth=4)
        parts.append(regression_head(hidden, shape))
        if block < shape.depth:  # The next block gets what this one's backcast leaves unexplained.
            residual = layers.Subtract()([residual, layers.Dense(shape.window)(hidden)])
    return layers.Add(dtype="float32")(parts) if len(parts) > 1 else parts[0]
