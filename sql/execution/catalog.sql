-- Names the database that the connection uses.
SELECT current_database()
