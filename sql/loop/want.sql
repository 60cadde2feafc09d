-- Stores the rows wanted for some slices of a round.
DELETE FROM {{ schema }}.loop_quotas WHERE round = {{ round }} AND "where" IN (SELECT "where" FROM sqlslice_quotas);
INSERT INTO {{ schema }}.loop_quotas SELECT {{ round }}, "where", wanted FROM sqlslice_quotas
