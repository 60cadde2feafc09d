-- Creates the tables that follow slices from run to run, unless they exist.
CREATE TABLE IF NOT EXISTS {{ schema }}.kept_slices (name VARCHAR, description VARCHAR, "where" VARCHAR);
CREATE TABLE IF NOT EXISTS {{ schema }}.tracked_slices (
    run_id BIGINT, finding_id BIGINT, name VARCHAR, rank BIGINT, description VARCHAR, "where" VARCHAR,
    first_run BIGINT, first_day DATE, size BIGINT, error_sum DOUBLE, mass DOUBLE, magnitude DOUBLE,
    error_squares DOUBLE, mass_squares DOUBLE, products DOUBLE
);
