-- Has the one type that holds values of all the given types.
SELECT coalesce({% for type in types %}NULL::{{ type }}{{ "" if loop.last else ", " }}{% endfor %}) AS common
