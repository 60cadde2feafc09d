-- Records one purchase. Touching meta makes two purchases in concurrent transactions conflict.
UPDATE {{ schema }}.meta SET format_version = format_version;
INSERT INTO {{ schema }}.purchases BY NAME SELECT {{ purchase_id }} AS purchase_id, * FROM sqlslice_purchase;
INSERT INTO {{ schema }}.purchase_quotas BY NAME SELECT {{ purchase_id }} AS purchase_id, * FROM sqlslice_quotas;
INSERT INTO {{ schema }}.purchase_sources BY NAME SELECT {{ purchase_id }} AS purchase_id, * FROM sqlslice_sources;
INSERT INTO {{ schema }}.paid_rows SELECT {{ purchase_id }}, source, content, id, hint, kept FROM sqlslice_draws;
-- A database that an earlier version wrote lacks this table.
CREATE TABLE IF NOT EXISTS {{ schema }}.surplus_rows AS FROM {{ schema }}.bought_rows WHERE false
{% for table, kept in (("bought_rows", true), ("surplus_rows", false)) %}
; INSERT INTO {{ schema }}.{{ table }} BY NAME
SELECT {{ purchase_id }} AS sqlslice_purchase, * EXCLUDE (sqlslice_kept) FROM {{ drawn }} WHERE sqlslice_kept = {{ kept }}
{% endfor %}
