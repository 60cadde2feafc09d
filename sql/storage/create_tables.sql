-- Creates the tables of the history, unless they exist.
{% include "tracking/create_tables.sql" %}

CREATE TABLE IF NOT EXISTS {{ schema }}.runs (
    run_id BIGINT, load_id BIGINT, started_at TIMESTAMP, operation VARCHAR, "rows" BIGINT, error_mean DOUBLE,
    error_share DOUBLE, exact BOOLEAN, seconds DOUBLE, inserted BIGINT, deleted BIGINT, rescored BIGINT,
    k BIGINT, alpha DOUBLE, min_support BIGINT, max_level BIGINT, ranges BOOLEAN, "distinct" BOOLEAN,
    min_gain DOUBLE, min_z DOUBLE, min_novelty DOUBLE, notes VARCHAR[], learn BOOLEAN, exact_level BIGINT
);
CREATE TABLE IF NOT EXISTS {{ schema }}.top_slices (
    run_id BIGINT, rank BIGINT, description VARCHAR, level BIGINT, size BIGINT, error_sum DOUBLE,
    error_mean DOUBLE, error_max DOUBLE, lift DOUBLE, score DOUBLE, ci_low DOUBLE, ci_high DOUBLE,
    p_value DOUBLE, significant BOOLEAN, "where" VARCHAR,
    label_mean DOUBLE, prediction_mean DOUBLE, loss_mean DOUBLE, baseline_loss_mean DOUBLE
);
CREATE TABLE IF NOT EXISTS {{ schema }}.contributions (
    run_id BIGINT, rank BIGINT, feature VARCHAR, description VARCHAR, "where" VARCHAR,
    size_without BIGINT, lift_without DOUBLE
);
CREATE TABLE IF NOT EXISTS {{ schema }}.run_predicates (run_id BIGINT, feature VARCHAR, description VARCHAR, "where" VARCHAR);
CREATE TABLE IF NOT EXISTS {{ schema }}.pruning_stats (
    run_id BIGINT, level BIGINT, enumerated BIGINT, pruned_size BIGINT, pruned_score BIGINT,
    pruned_parents BIGINT, pruned_p1 BIGINT, pruned_p2 BIGINT, pruned_p3 BIGINT, pruned_p4 BIGINT,
    reused BIGINT, evaluated BIGINT, valid BIGINT, seconds DOUBLE
)
