"""Checks ids where they are. Only a count and one example of each problem come back."""

from sqlslice.spark.session import Frame, functions
from sqlslice.storage.table import id_error


def check_ids(
    given: Frame, column: str, id: str, what: str, stored: Frame | None = None, expected: bool = False
) -> None:
    """Ids must be present and unique, and `expected` among the stored rows or else new to them."""
    sql = functions()
    ids = given.groupBy(column).agg(sql.count("*").alias("copies"))
    problem = sql.when(sql.isnull(column), "missing").when(sql.col("copies") > 1, "repeated")
    if stored is not None:
        found = stored.join(given.select(column), column, "semi").select(column, sql.lit(True).alias("found"))
        ids = ids.join(found, column, "left")
        problem = problem.when(sql.isnull("found") == expected, "unknown" if expected else "taken")
    problems = ids.withColumn("problem", problem).dropna(subset="problem").groupBy("problem")
    if counted := problems.agg(sql.sum("copies"), sql.min(column).cast("string")).collect():
        name, rows, first = min(counted)
        raise id_error(name, rows, first, id, what)
