-- Creates an empty database file.
ATTACH {{ path | literal }} AS {{ copy }} (STORAGE_VERSION {{ version | literal }})
