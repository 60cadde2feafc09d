-- Opens a database file under a chosen name.
ATTACH {{ path | literal }} AS {{ catalog | identifier }}{{ " (READ_ONLY)" if read_only else "" }}
