-- Fills `tracked_slices` for the runs of format version 1.
INSERT INTO {{ schema }}.tracked_slices BY NAME
{% include "tracking/from_version_1.sql" %}
