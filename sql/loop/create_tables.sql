-- Makes the loop's tables, and the view that sums up each round.
CREATE TABLE {{ schema }}.loop_rows (
    sqlslice_row BIGINT, sqlslice_part VARCHAR, sqlslice_round BIGINT, sqlslice_source VARCHAR
    {% for name, type in layout.types.items() %}, {{ name | identifier }} {{ type }}{% endfor %}

);
CREATE TABLE {{ schema }}.loop_losses (round BIGINT, sqlslice_row BIGINT, loss DOUBLE);
CREATE TABLE {{ schema }}.loop_models (
    round BIGINT, trained_at TIMESTAMP, run_id BIGINT, measured BOOLEAN, train_rows BIGINT,
    train_loss DOUBLE, validation_loss DOUBLE, test_loss DOUBLE, trees BLOB, codebook VARCHAR
);
CREATE TABLE {{ schema }}.loop_slices (slice BIGINT, description VARCHAR, "where" VARCHAR, found_in BIGINT);
CREATE TABLE {{ schema }}.loop_slice_losses (
    slice BIGINT, description VARCHAR, "where" VARCHAR, found_in BIGINT, round BIGINT,
    train_rows BIGINT, train_loss DOUBLE, validation_rows BIGINT, validation_loss DOUBLE,
    test_rows BIGINT, test_loss DOUBLE
);
CREATE TABLE {{ schema }}.loop_quotas (round BIGINT, "where" VARCHAR, wanted BIGINT);
CREATE TABLE {{ schema }}.loop_purchases (
    round BIGINT, strategy VARCHAR, source VARCHAR, price DOUBLE, drawn BIGINT, kept BIGINT, added BIGINT,
    cost DOUBLE
);
CREATE TABLE {{ schema }}.loop_notes (round BIGINT, note VARCHAR);
CREATE VIEW {{ schema }}.loop_rounds AS
SELECT round, train_rows, train_loss, validation_loss, test_loss,
    worst_validation - validation_loss AS validation_gap, worst_test - test_loss AS test_gap, worst_slice,
    coalesce(added, 0)::BIGINT AS rows_bought, coalesce(paid, 0) AS cost,
    sum(coalesce(paid, 0)) OVER (ORDER BY round) AS spent, run_id
FROM loop_models
LEFT JOIN (
    SELECT round, max(validation_loss) AS worst_validation, max(test_loss) AS worst_test,
        arg_max(description, test_loss) AS worst_slice
    FROM loop_slice_losses GROUP BY round
) USING (round)
LEFT JOIN (SELECT round, sum(added) AS added, sum(cost) AS paid FROM loop_purchases GROUP BY round) USING (round)
