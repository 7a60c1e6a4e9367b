dodiff_module(train AFTER io
  UNITS "batches checkpoints cluster layers loop metrics optimizers reporting"
  SMALL batches/batch_loader batches/predict checkpoints/ cluster/ layers/ loop/batch_runs loop/listeners loop/trainer
    metrics/accuracy metrics/evaluation_table metrics/figures optimizers/clipping optimizers/descent optimizers/line
    optimizers/minimize optimizers/objective optimizers/read_rows optimizers/schedule optimizers/slope
    optimizers/state_keeper optimizers/trained optimizers/update parts/ reporting/
  SOURCES
    batches/batch_loader.cpp
    batches/batch_plans.cpp
    batches/batches.cpp
    batches/predict.cpp
    checkpoints/data_record.cpp
    checkpoints/model_record.cpp
    checkpoints/progress.cpp
    checkpoints/same_model.cpp
    checkpoints/weights.cpp
    cluster/meetings.cpp
    layers/blocks.cpp
    layers/initializers.cpp
    layers/layers.cpp
    loop/batch_runs.cpp
    loop/finite_steps.cpp
    loop/listeners_view.cpp
    loop/trainer.cpp
    loop/trainer_checkpoints.cpp
    loop/trainer_ranks.cpp
    metrics/accuracy.cpp
    metrics/classification.cpp
    metrics/evaluation_table.cpp
    metrics/figures.cpp
    metrics/regression.cpp
    optimizers/clipping.cpp
    optimizers/descent.cpp
    optimizers/lbfgs.cpp
    optimizers/line_search.cpp
    optimizers/minimize.cpp
    optimizers/newton_step.cpp
    optimizers/objective.cpp
    optimizers/read_rows.cpp
    optimizers/schedule_trial.cpp
    optimizers/schedules.cpp
    optimizers/slope.cpp
    optimizers/state_keeper.cpp
    optimizers/trained_variables.cpp
    optimizers/update_rules.cpp
    optimizers/updater_groups.cpp
    parts/buckets.cpp
    parts/collector.cpp
    parts/crossings.cpp
    parts/example_axes.cpp
    parts/merged_rows.cpp
    parts/op_reach.cpp
    parts/reductions.cpp
    parts/rounds.cpp
    parts/split_step.cpp
    parts/two_sides.cpp
    reporting/early_stopping.cpp
    reporting/history.cpp
    reporting/history_chart.cpp
    reporting/listeners.cpp
    reporting/plateau.cpp
    reporting/progress_bar.cpp)
dodiff_has_no_kernels(train)
