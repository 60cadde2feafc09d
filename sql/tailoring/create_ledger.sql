-- Makes the tables that record purchases.
CREATE TABLE {{ schema }}.purchases (
    purchase_id BIGINT, key VARCHAR, strategy VARCHAR, seed BIGINT, budget DOUBLE, cost DOUBLE,
    notes VARCHAR[], made_at TIMESTAMP
);
CREATE TABLE {{ schema }}.purchase_quotas (
    purchase_id BIGINT, position BIGINT, quota VARCHAR, wanted BIGINT, missing BIGINT
);
CREATE TABLE {{ schema }}.purchase_sources (
    purchase_id BIGINT, position BIGINT, source VARCHAR, price DOUBLE, drawn BIGINT, kept BIGINT,
    cost DOUBLE, share DOUBLE, known_by VARCHAR
);
CREATE TABLE {{ schema }}.paid_rows (
    purchase_id BIGINT, source VARCHAR, content UBIGINT, id UBIGINT, hint UBIGINT, kept BOOLEAN
);
CREATE TABLE {{ schema }}.bought_rows AS
SELECT NULL::BIGINT AS sqlslice_purchase, * EXCLUDE (sqlslice_kept) FROM {{ drawn }} WHERE false
