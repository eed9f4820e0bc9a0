"""One piece of work as a dclust command and as its peer, each a whole process."""

import json
import shutil
from dataclasses import dataclass, replace

from tests.benchmarks import peers
from tests.benchmarks.harness import Harness, megabytes

HEADINGS = ["dclust, s", "The peer, s", "Times its speed", "Peak MB", "Its MB"]


@dataclass(frozen=True)
class Duels:
    """Each method gives both sides' outcomes, with the median first. They write into `folder`."""

    harness: Harness
    folder: object

    @property
    def out(self):
        return self.folder / "out"

    def fit(self, source, k, *options):
        return self.race(
            lambda seed: self.dclust("fit", source, "-k", k, "--seed", seed, *options),
            lambda seed: self.harness.call(peers.fit, source, self.out, k, seed),
        )

    def choose_k(self, source):
        return self.race(
            lambda seed: self.dclust("fit", source, "--seed", seed),
            lambda seed: self.harness.call(peers.choose_k, source, self.out, seed),
        )

    def predict(self, source, k):
        model, pickled = self._models(source, k)
        return self.race(
            lambda _: self.dclust("predict", model, source),
            lambda _: self.harness.call(peers.predict, pickled, source, self.out),
        )

    def evaluate(self, source, k):
        model, pickled = self._models(source, k)
        return self.race(
            lambda _: self.harness.command("-m", "dclust", "evaluate", model, source),
            lambda _: self.harness.call(peers.evaluate, pickled, source),
        )

    def stream(self, source, k):
        command = "-m", "dclust", "stream", source, "--state", self.out, "-k", k, "--once"
        return self.race(
            lambda seed: self.harness.command(*command, "--seed", seed),
            lambda seed: self.harness.call(peers.stream, source, self.out, k, seed),
        )

    def dclust(self, *arguments):
        """Its value is the summary."""
        outcome = self.harness.command("-m", "dclust", *arguments, "--out", self.out)
        if outcome.failure:
            return outcome
        return replace(outcome, value=json.loads((self.out / "summary.json").read_text()))

    def race(self, ours, theirs):
        def afresh(run):
            def turn(seed):
                outcome = run(seed)
                shutil.rmtree(self.out, ignore_errors=True)
                return outcome

            return turn

        contenders = {"ours": afresh(ours), "theirs": afresh(theirs)}
        return tuple(self.harness.race(contenders, lambda outcome: outcome.wall).values())

    def _models(self, source, k):
        model, pickled = self.folder / "model", self.folder / "model.pickle"
        ours = self.harness.command("-m", "dclust", "fit", source, "-k", k, "--out", model)
        theirs = self.harness.call(peers.keep_pipeline, source, pickled, k)
        if failure := ours.failure or theirs.failure:
            raise SystemExit(f"No model for {source}: {failure}")
        return model, pickled


def cells(ours, theirs):
    """Those under `HEADINGS`."""
    sides = ours[0], theirs[0]
    seconds = [side.failure or f"{side.wall:.2f}" for side in sides]
    ratio = "" if ours[0].failure or theirs[0].failure else f"{theirs[0].wall / ours[0].wall:.1f}"
    peaks = [megabytes(max(each.peak for each in side)) for side in (ours, theirs)]
    return *seconds, ratio, *peaks
