"""What practitioners use in place of a slice finder: one tree on the errors, or subgroup discovery."""

from typing import Any

import numpy as np
import polars as pl


def fit_tree(frame: pl.DataFrame) -> tuple[Any, Any]:
    """The tree of Microsoft's Error Analysis, and its input: text as categories, and times as numbers."""
    from lightgbm import LGBMRegressor

    columns = frame.drop("error").with_columns(
        pl.selectors.string().cast(pl.Categorical), pl.selectors.temporal().cast(pl.Int64)
    )
    features = columns.to_pandas()
    tree = LGBMRegressor(n_estimators=1, max_depth=4, num_leaves=31, min_child_samples=20, verbose=-1)
    return tree.fit(features, frame["error"].to_numpy()), features


def tree_masks(frame: pl.DataFrame) -> list[np.ndarray]:
    """The rows of every node."""
    tree, features = fit_tree(frame)
    leaves, masks = tree.predict(features, pred_leaf=True).ravel(), []

    def visit(node: dict[str, Any]) -> np.ndarray:
        inner = "left_child" in node
        mask = (
            visit(node["left_child"]) | visit(node["right_child"])
            if inner
            else leaves == node.get("leaf_index", 0)
        )
        masks.append(mask)
        return mask

    visit(tree.booster_.dump_model()["tree_info"][0]["tree_structure"])
    return masks


def subgroup_masks(frame: pl.DataFrame) -> list[np.ndarray]:
    """The rows of the ten best subgroups of a beam search to depth 3, on ranges of deciles."""
    import pysubgroup as ps

    few = [column.name for column in frame if column.dtype != pl.String or column.n_unique() <= 250]
    data = frame.select(few).with_columns(pl.selectors.temporal().cast(pl.Int64)).to_pandas()
    data = data.astype({name: object for name in data if frame[name].dtype == pl.String})
    selectors = ps.create_selectors(data, nbins=10, intervals_only=False, ignore=["error"])
    task = ps.SubgroupDiscoveryTask(
        data, ps.NumericTarget("error"), selectors, qf=ps.StandardQFNumeric(0.5), result_set_size=10, depth=3
    )
    return [
        np.asarray(subgroup.covers(data), bool) for _, subgroup, *_ in ps.BeamSearch().execute(task).results
    ]
