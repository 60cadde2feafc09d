-- Removes a loop that has found and bought nothing.
DROP VIEW {{ schema }}.loop_rounds
{% for table in tables %}
; DROP TABLE {{ schema }}.{{ table | identifier }}
{% endfor %}
