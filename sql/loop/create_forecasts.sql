-- Makes the table of what each purchase was expected to do. `round` is that of the model that learns from it.
CREATE TABLE IF NOT EXISTS {{ schema }}.loop_forecasts (
    round BIGINT, description VARCHAR, "where" VARCHAR, train_rows BIGINT, validation_loss DOUBLE,
    helps BOOLEAN, wanted BIGINT, expected_gain DOUBLE, random_gain DOUBLE
)
