append_unmatched: true  # a page that has no place here comes last
nav:
  - Start: index.md
  - Installing: install.md
  - Tutorials: [tutorial-questions.md, tutorial-run.md, tutorial-pipeline.md, tutorial-ladder.md, tutorial-solvers.md]
  - Scheduling: [workload-format.md, robot.md, model.md, no-schedule.md, simulate.md, what-if.md, replanning.md, dispatch.md, benchmarks.md]
  - On the board: [profile.md, import.md, run.md, pipelines.md, c-dispatcher.md, governor.md]
  - Variants: [detectors.md, compression.md, selection.md, plan.md]
  - Accelerators: [mapping.md, arrivals.md]
  - Reference: [commands.md, speed.md, api.md, editors.md, workbench.md, architecture.md, glossary.md]
