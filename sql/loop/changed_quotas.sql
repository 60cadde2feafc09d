-- Reads the quotas that were changed in the latest round.
SELECT "where", wanted FROM {{ schema }}.loop_quotas WHERE round = (SELECT max(round) FROM {{ schema }}.loop_models)
