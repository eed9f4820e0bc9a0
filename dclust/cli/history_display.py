"""A store's runs as text for a terminal."""

from dclust.nightly.history import History


def show_history(history: History) -> None:
    print(f"{'run':<26}{'customers':>12}{'k':>5}{'moved':>8}  notes")
    for run in history.runs:
        moved = "" if run.moved_share is None else f"{run.moved_share:.2%}"
        notes = [run.action]
        if run.backfill:
            notes.append("backfill")
        if run.forced:
            notes.append("forced")
        if run.run == history.current:
            notes.append("CURRENT")
        print(f"{run.run:<26}{run.rows:>12,}{run.k:>5}{moved:>8}  {', '.join(notes)}")
