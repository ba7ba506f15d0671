"""The lab `cluster`: mistakes that students make."""

from lab_support import assert_marks, changed, solved, starter


def test_mistakes_in_the_cluster_lab(tmp_path):
    allreduce = changed("cluster", "allreduce.py", '["copy"]', '["add"]').replace(
        "1, 4, 2, 8, 16", "16, 8, 4, 2, 1"
    )
    files = {
        "allreduce.py": allreduce,
        "layout.toml": starter("cluster", "layout.toml", "micro_batch = 1", "micro_batch = 2"),
        "purchase.toml": changed("cluster", "purchase.toml", "nodes = 11", "nodes = 12"),
    }
    expected = {
        "ring": (0, "data 2 times"),
        "halving_doubling": (12, ""),
        "on_the_mesh": (0, "the last packet arrived in cycle"),
        "layout": (0, "more than the best"),
        "purchase": (0, "the limits are"),
    }
    assert_marks(solved("cluster", tmp_path, files=files), expected)
