from pathlib import Path

import pytest
import typer

from sordino.batch.job import Outcome, Task
from sordino.batch.plan import Plan
from sordino.cli.batch import run_plan

TASKS = [Task(Path(name), Path("-")) for name in "abc"]


class Naming:
    loads = 0

    def load(self, threads):
        self.loads += 1
        return lambda source, output, progress: f"{source} {1 // (source.name != 'b')}\n"


def test_results_are_printed_in_input_order(monkeypatch, capsys):
    backwards = (Outcome(task, task.source.name) for task in reversed(TASKS))
    monkeypatch.setattr("sordino.batch.local.run_locally", lambda *_: backwards)
    run_plan(Naming(), Plan(True, TASKS), jobs=2, cluster=None)
    assert capsys.readouterr().out == "abc"


def test_an_unforeseen_error_stops_only_its_own_file(capsys):
    job = Naming()
    with pytest.raises(typer.Exit):
        run_plan(job, Plan(True, TASKS), jobs=1, cluster=None)
    output, messages = capsys.readouterr()
    assert (output, job.loads) == ("a 1\nc 1\n", 1)
    assert "b: unexpected ZeroDivisionError" in messages
