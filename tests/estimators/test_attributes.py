"""A change to a fitted attribute is honoured or refused, and no attribute outlives a refit."""

import pickle
from copy import copy

import numpy as np
import pytest
from sklearn.base import clone

import dclust
from tests.methods.test_every_method import ESTIMATORS, ROWS, every
from tests.samples import frame, in_parts


@every
def test_reordered_centres_reorder_the_labels_unless_they_are_read_only(name):
    model = clone(ESTIMATORS[name]).fit(ROWS)
    if not model._fitted.labels_follow_centers:
        with pytest.raises(AttributeError, match="cannot be changed"):
            model.cluster_centers_ = model.cluster_centers_[::-1]
        with pytest.raises(ValueError, match="read-only"):
            pickle.loads(pickle.dumps(model)).cluster_centers_[0] = 0
        return
    model.cluster_centers_ = model.cluster_centers_[::-1]
    np.testing.assert_array_equal(model.predict(ROWS), model.labels_.max() - model.labels_)
    model.cluster_centers_ = model.cluster_centers_[:, :1]
    with pytest.raises(dclust.InputError, match="shape"):
        model.predict(ROWS)


def test_the_components_of_a_mixture_can_be_reordered():
    model, order = dclust.GaussianMixture(3).fit(ROWS[:500]), [2, 0, 1]
    probabilities, precisions = model.predict_proba(ROWS), model.precisions_
    model.means_ = model.means_[order]
    model.weights_ = model.weights_[order]
    model.covariances_[:] = model.covariances_[order]
    np.testing.assert_allclose(model.predict_proba(ROWS), probabilities[:, order])
    np.testing.assert_allclose(model.precisions_, precisions[order])
    for name, value, message in [
        ("weights_", [0.5, 0.5], "each cluster"),
        ("weights_", [5, 5, 5], "add up to 1"),
        ("covariances_", -model.covariances_, "positive definite"),
    ]:
        setattr(changed := copy(model), name, value)
        with pytest.raises(dclust.InputError, match=message):
            changed.predict(ROWS)


def test_a_finding_is_read_only_but_for_the_loose_distance_of_canopies():
    with pytest.raises(AttributeError, match="eps_"):
        dclust.DBSCAN().fit(ROWS).eps_ = 5
    model = dclust.Canopy(4, 4).fit(ROWS)
    model.t1_ = 100
    assert len(model.memberships(ROWS)) == len(ROWS) * model.canopies_


def test_partial_fit_goes_on_from_changed_centres():
    model = dclust.MiniBatchKMeans(3).fit(ROWS)
    labels = model.labels_
    model.cluster_centers_ = model.cluster_centers_[::-1]
    model.partial_fit(ROWS)
    np.testing.assert_array_equal(model.labels_, 2 - labels)
    np.testing.assert_array_equal(model.cluster_ids_[model.labels_], labels)

    centers = model.cluster_centers_.copy()
    model.cluster_centers_ += 1
    model.partial_fit(ROWS[labels == 0][:10])  # rows of the last centre alone
    np.testing.assert_allclose(model.cluster_centers_[:2], centers[:2] + 1)
    assert model.cluster_ids_.tolist() == [2, 1, 0]


@every
def test_a_refit_leaves_just_the_attributes_of_a_first_fit(name):
    lazy = in_parts(ROWS, 2)
    refitted = clone(ESTIMATORS[name]).fit(frame(ROWS)).fit(lazy)
    assert vars(refitted).keys() == vars(clone(ESTIMATORS[name]).fit(lazy)).keys()
    with pytest.raises(dclust.InputError):
        refitted.fit(np.full((9, 5), np.nan))
    assert refitted.n_features_in_ == 2  # a fit that fails leaves the last one whole
    np.testing.assert_array_equal(refitted.predict(ROWS), refitted.labels_.compute())
