"""A rule for each segment, found on the profile's sample; and how well rules hold there."""

from dataclasses import replace

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.cuts import Cuts
from dclust.limits import MOST_EXPLAINED_CLUSTERS
from dclust.methods.models import NOISE
from dclust.report.profile import Profile
from dclust.report.rule_search import RuleSearch
from dclust.results.rules import LabelRule, RuleBook, StatedRule, first_that_holds
from dclust.stats.strata import quota_for, ranks_within
from dclust.tables.features import by_column, indicator_columns
from dclust.tables.preparation.filling import Filling

_MOST_COLUMNS = 100
_VALUES = 2**18
_FEWEST_ROWS = 5000
_MOST_ROWS = 12_000
"""The budget of the search."""
_FEW_MISSING = 0.01
"""A rule takes in missing values only if more than this share of its segment has them."""

_NO_ROWS = StatedRule(text="no rows", sql="FALSE", precision=0.0, coverage=0.0)


def rule_book(profile: Profile) -> RuleBook | None:
    """None for many clusters, and for sparse rows."""
    k = len(profile.sizes)
    columns = _columns(profile)
    if k > MOST_EXPLAINED_CLUSTERS or not len(columns):
        return None
    preparation = profile.model.preparation
    raw = profile.sample.columns["raw"]
    labels = profile.sample.labels
    drawn = np.bincount(labels, minlength=k + 1)
    budget = np.clip(_VALUES // len(columns), _FEWEST_ROWS, _MOST_ROWS)
    quota = quota_for(drawn, budget)
    is_searched = ranks_within(labels) < quota
    weights = profile.stands_for * (drawn / drawn.clip(1, quota))[labels]

    filling = preparation.step(Filling)
    fills = filling.medians[columns] if filling else np.zeros(len(columns))
    rows = raw[is_searched][:, columns]
    rows = np.where(np.isnan(rows), fills, rows)
    is_indicator = indicator_columns(preparation.features)[columns]
    rows[:, is_indicator] = rows[:, is_indicator].round()
    cuts = Cuts(rows, labels[is_searched], weights[is_searched], k + 1)
    is_level = by_column(preparation.features, lambda feature: feature.is_one_hot)
    search = RuleSearch(cuts, fills, is_level[columns])

    def in_the_features(rule: LabelRule) -> LabelRule:
        conditions = []
        for each in rule.conditions:
            column = int(columns[each.column])
            lacking = np.isnan(raw[labels == rule.label, column]).mean()
            matters = bool(is_level[column] or lacking > _FEW_MISSING)
            conditions.append(
                replace(
                    each,
                    column=column,
                    is_incomplete=bool(profile.is_incomplete[column]),
                    takes_missing=each.takes_missing and matters,
                )
            )
        return LabelRule(tuple(conditions), NOISE if rule.label == k else rule.label)

    segments = [search.rule(label) for label in np.flatnonzero(drawn[:k]).tolist()]
    cases = tuple(map(in_the_features, search.cases(2 * int(np.count_nonzero(drawn)))))
    agrees = first_that_holds(cases, raw) == np.where(labels == k, NOISE, labels)
    agreement = np.average(agrees, weights=_judging_weights(profile, is_searched))
    return RuleBook(tuple(map(in_the_features, segments)), cases, round(float(agreement), 4))


def stated_rules(profile: Profile, book: RuleBook | None) -> tuple[StatedRule, ...] | None:
    """For each cluster. The rules may come from a fit to other rows."""
    if book is None:
        return None
    features = profile.model.preparation.features
    stated = [_NO_ROWS] * len(profile.sizes)
    for rule in book.segments:
        picked = profile.stands_for * rule.holds(profile.sample.columns["raw"])
        hits = float(picked[profile.sample.labels == rule.label].sum())
        stated[rule.label] = StatedRule(
            text=" and ".join(each.words(features) for each in rule.conditions) or "all rows",
            sql=" AND ".join(each.sql(features) for each in rule.conditions) or "TRUE",
            precision=round(hits / (float(picked.sum()) or 1), 4),
            coverage=round(hits / max(1, int(profile.sizes[rule.label])), 4),
        )
    return tuple(stated)


def _columns(profile: Profile) -> Array:
    """Those that rules may test: the most telling, of those that can be put in words."""
    testable = [
        at for at, trait in enumerate(profile.traits) if trait.feature.can_test(trait.index)
    ]
    strengths = np.abs(profile.standings[:, testable]).max(axis=0).round(6)
    return np.sort(np.array(testable, int)[np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS]])


def _judging_weights(profile: Profile, is_searched: Array) -> Array:
    """How many rows each sampled one speaks for.

    A tree fits the rows that it was grown on best, so those speak only for themselves, if their
    cluster has others.
    """
    labels = profile.sample.labels
    weights = profile.stands_for.copy()
    for label in np.unique(labels[~is_searched]):
        searched = (labels == label) & is_searched
        held_out = (labels == label) & ~is_searched
        rows = profile.stands_for[labels == label].sum()
        weights[searched] = 1
        weights[held_out] = (rows - searched.sum()) / held_out.sum()
    return weights
