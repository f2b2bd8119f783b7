"""The second paper's three neural baselines, in Keras, on monthly counts shaped (borrowers, series, months).

FCN follows Wang, Yan and Oates (2017), and MLSTM-FCN Karim and others (2019), both with a quarter of the filters.
"""

from typing import Any

import keras
import numpy as np
from keras import layers

from app.kernels import Floats, Ints

_CONVOLUTIONS = ((32, 8), (64, 5), (32, 3))  # filters and width


def _lstm(months: Any) -> Any:
    return layers.LSTM(32)(months)


def _fcn(months: Any, *, excite: bool = False) -> Any:
    for depth, (filters, width) in enumerate(_CONVOLUTIONS):
        months = layers.Conv1D(filters, width, padding="same")(months)
        months = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(months))
        if excite and depth < 2:
            squeezed = layers.Dense(filters // 8, "relu")(layers.GlobalAveragePooling1D(keepdims=True)(months))
            months = months * layers.Dense(filters, "sigmoid")(squeezed)
    return layers.GlobalAveragePooling1D()(months)


def _mlstm_fcn(months: Any) -> Any:
    return layers.Concatenate()([layers.Dropout(0.5)(_lstm(months)), _fcn(months, excite=True)])


NETWORKS = {"LSTM": _lstm, "FCN": _fcn, "MLSTM-FCN": _mlstm_fcn}


def network_scores(name: str, train: Ints, labels: Ints, test: Ints) -> Floats:
    keras.utils.set_random_seed(0)
    train_months, test_months = (np.log1p(part).transpose(0, 2, 1).astype(np.float32) for part in (train, test))
    months = keras.Input(train_months.shape[1:])
    start = keras.initializers.Constant(np.log(labels.mean() / (1 - labels.mean())))
    model = keras.Model(months, layers.Dense(1, bias_initializer=start)(NETWORKS[name](months)))
    model.compile(keras.optimizers.Adam(0.003), keras.losses.BinaryCrossentropy(from_logits=True))
    stopping = keras.callbacks.EarlyStopping(patience=4, restore_best_weights=True)
    model.fit(train_months, labels, batch_size=128, epochs=40, validation_split=0.15, callbacks=[stopping], verbose=0)
    return np.asarray(model(test_months))[:, 0]
