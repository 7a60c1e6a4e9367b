dodiff_module(train AFTER io
  UNITS "batches checkpoints layers loop metrics optimizers reporting"
  SMALL checkpoints/ layers/layers metrics/evaluation_table metrics/figures optimizers/descent optimizers/minimize
    optimizers/schedule optimizers/state_keeper optimizers/update_rules reporting/
  SOURCES
    batches/batch_plans.cpp
    batches/batches.cpp
    batches/predict.cpp
    checkpoints/data_record.cpp
    checkpoints/model_record.cpp
    checkpoints/progress.cpp
    checkpoints/same_model.cpp
    checkpoints/weights.cpp
    layers/initializers.cpp
    layers/layers.cpp
    loop/finite_steps.cpp
    loop/listeners_view.cpp
    loop/trainer.cpp
    loop/trainer_checkpoints.cpp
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
    reporting/early_stopping.cpp
    reporting/history.cpp
    reporting/history_chart.cpp
    reporting/listeners.cpp
    reporting/progress_bar.cpp)
dodiff_has_no_kernels(train)
