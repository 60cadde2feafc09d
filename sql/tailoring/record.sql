-- Records one purchase. Touching meta makes two purchases in concurrent transactions conflict.
UPDATE {{ schema }}.meta SET format_version = format_version;
INSERT INTO {{ schema }}.purchases BY NAME SELECT {{ purchase_id }} AS purchase_id, * FROM sqlslice_purchase;
INSERT INTO {{ schema }}.purchase_quotas BY NAME SELECT {{ purchase_id }} AS purchase_id, * FROM sqlslice_quotas;
INSERT INTO {{ schema }}.purchase_sources BY NAME SELECT {{ purchase_id }} AS purchase_id, * FROM sqlslice_sources;
INSERT INTO {{ schema }}.paid_rows SELECT {{ purchase_id }}, source, content, id, hint, kept FROM sqlslice_draws;
INSERT INTO {{ schema }}.bought_rows BY NAME SELECT {{ purchase_id }} AS sqlslice_purchase, * FROM {{ kept }}
