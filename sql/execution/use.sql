-- Makes a database the one that plain names refer to.
USE {{ catalog | identifier }}.main
