"""The second paper's baselines from aeon and hmmlearn. Runs in their environment, and imports nothing of ours.

python with_aeon.py METHOD IN.npz OUT.npy    IN holds `train` and `test` (borrowers, series, months) and `labels`
"""

import sys

import numpy as np


def dtw():
    from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier

    return KNeighborsTimeSeriesClassifier("dtw", {"window": 0.25}, n_neighbors=75)


def proximity_forest():
    from aeon.classification.distance_based import ProximityForest

    return ProximityForest(n_trees=20, n_splitters=3, max_depth=6, min_samples_split=30, random_state=0)


def shapelets():
    from aeon.classification.shapelet_based import ShapeletTransformClassifier
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(200, min_samples_leaf=20, random_state=0)
    return ShapeletTransformClassifier(n_shapelet_samples=500, max_shapelets=60, estimator=forest, random_state=0)


def hidden_markov(train, labels, test):
    """One model of monthly counts for each outcome, and the ratio of their likelihoods."""
    from hmmlearn.hmm import PoissonHMM

    likelihoods = []
    for outcome in (0, 1):
        own = train[labels == outcome].transpose(0, 2, 1)
        model = PoissonHMM(4, lambdas_prior=0.1, lambdas_weight=0.1, n_iter=15, random_state=0)
        model.fit(own.reshape(-1, own.shape[2]), [own.shape[1]] * len(own))
        likelihoods.append(np.array([model.score(series.T) for series in test]))
    return likelihoods[1] - likelihoods[0]


if __name__ == "__main__":
    method, source, target = sys.argv[1:]
    given = np.load(source)
    train, labels, test = given["train"], given["labels"], given["test"]
    if method == "hidden_markov":
        scores = hidden_markov(train, labels, test)
    else:
        classifier = {"dtw": dtw, "proximity_forest": proximity_forest, "shapelets": shapelets}[method]()
        scores = classifier.fit(np.log1p(train), labels).predict_proba(np.log1p(test))[:, 1]
    np.save(target, scores)
