-- Reads paid rows in the order in which they were drawn, without the bookkeeping columns.
SELECT {{ columns | map("identifier") | join(", ") }}
FROM {{ relation }}
{% if purchase_ids is defined %}
WHERE list_contains({{ purchase_ids }}::BIGINT[], sqlslice_purchase)
ORDER BY sqlslice_purchase, sqlslice_position
{% else %}
WHERE sqlslice_kept = {{ kept }}
ORDER BY sqlslice_position
{% endif %}
