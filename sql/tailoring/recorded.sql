-- Reads one of the tables that describe purchases: all of it, or the part with a key.
SELECT purchases.key, lines.*{{ " EXCLUDE (key)" if table == "purchases" else "" }}
FROM {{ schema }}.{{ table }} lines
JOIN {{ schema }}.purchases ON purchases.purchase_id = lines.purchase_id
{% if key is not none %}
WHERE purchases.key = {{ key | literal }}
{% endif %}
ORDER BY lines.purchase_id{{ "" if table == "purchases" else ", lines.position" }}
