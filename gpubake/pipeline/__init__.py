"""A bake, from the loaded project to the report. `run` leads through the phases, which have a folder each:

1. `planning`    decides who runs each baker, and lists the jobs.
2. `output_tree` locks the output folder, and sweeps out what the plan does not have.
3. `staleness`   decides which jobs must run.
4. `baking`      runs those jobs on workers, and writes their outputs.
5. `handover`    has the engine's baker do the bakers that gpubake lacks.
6. `reporting`   writes what each phase has noted into the report.

No file format is known here. An idle bake never imports `baking.scheduler` or `handover`, which need slow libraries.
"""
