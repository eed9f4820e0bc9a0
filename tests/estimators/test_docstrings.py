"""Each estimator's docstring names all its parameters and attributes, and its example holds."""

import doctest
import inspect
import re

import pytest

import dclust
from dclust.methods.registry import METHODS
from tests.samples import blobs, frame

NAMES = [entry.estimator for entry in METHODS.values() if entry.estimator]
TABLE = frame(blobs(120, 2, 3)[0])
"""A frame, so that a fit sets `feature_names_in_`."""

RARER_SETTINGS = {
    "KMeans": {"init": dclust.Canopy(), "metric": "cosine"},
    "GaussianMixture": {"max_iter": 1},
    "FuzzyCMeans": {"n_clusters": 16, "m": 30},
    "AgglomerativeClustering": {"exact_rows": 0, "n_micro": 10},
}
"""With these, a fit sets attributes that it does not by default."""

every = pytest.mark.parametrize("name", NAMES)


def names_under(heading, name):
    """The names of the entries, such as `t1_, t2_ : float`, in one section of a docstring."""
    _, *parts = re.split(r"^(\w+)\n-+$", inspect.getdoc(getattr(dclust, name)), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    entries = re.findall(r"^(\w[\w, ]*) : ", sections[heading], flags=re.MULTILINE)
    return [each for entry in entries for each in entry.split(", ")]


def fitted_attributes(model):
    """Properties count too."""
    return {each for each in dir(model) if each.endswith("_") and not each.startswith("_")}


@every
def test_the_docstring_has_an_example_that_gives_the_output_shown(name):
    docstring = inspect.getdoc(getattr(dclust, name))
    examples = doctest.DocTestParser().get_doctest(docstring, {}, name, None, None)
    outcome = doctest.DocTestRunner(verbose=False).run(examples)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@every
def test_the_documented_parameters_are_exactly_those_of_the_estimator(name):
    parameters = getattr(dclust, name)().get_params()
    assert sorted(names_under("Parameters", name)) == sorted(parameters)


@every
def test_every_attribute_that_a_fit_sets_is_documented(name):
    model = getattr(dclust, name)().fit(TABLE)
    assert {"n_features_in_", "feature_names_in_", "history_"} <= fitted_attributes(model)
    assert fitted_attributes(model) <= set(names_under("Attributes", name))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", RARER_SETTINGS)
def test_attributes_that_only_some_fits_set_are_documented(name):
    estimator = getattr(dclust, name)
    usual = fitted_attributes(estimator().fit(TABLE))
    rarer = fitted_attributes(estimator(**RARER_SETTINGS[name]).fit(TABLE)) - usual
    assert rarer
    assert rarer <= set(names_under("Attributes", name))
