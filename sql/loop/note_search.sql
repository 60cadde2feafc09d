-- Makes a run the search of a round.
UPDATE {{ schema }}.loop_models SET run_id = {{ run_id }}, measured = false WHERE round = {{ round }}
