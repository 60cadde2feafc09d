-- Lists a window in drawing order: each row's keys and the quotas that it matches, but not its values.
{% import "tailoring/_rows.sql" as rows %}
SELECT sqlslice_content, sqlslice_id, sqlslice_hint, {{ rows.flag_names(quotas) }}
FROM {{ window }}
ORDER BY sqlslice_place, sqlslice_id, sqlslice_content
