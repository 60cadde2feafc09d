-- Numbers the rows of a relation in its order.
SELECT *, row_number() OVER () AS sqlslice_place FROM {{ relation }}
