-- Sets up the connection that evaluates slices, and reads the database's limits.
-- Joins must run in the order written, and planning is most of a small statement's time.
SET SESSION enable_optimizer = false;
SET SESSION perfect_ht_threshold = {{ array_bits }};
SELECT current_setting('threads'), current_setting('memory_limit')
