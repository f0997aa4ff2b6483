"""What a game derives from its aggregates."""

import numpy as np
import pytest
from support import ROOT, amsa, build_plugin, read


@pytest.mark.parametrize("terms", [[], ["game.criterion=finite", "game.horizon=4"]])
def test_outputs_are_saved_by_name_and_printed(terms, tmp_path):
    plugin = build_plugin(ROOT / "tests/plugins/market.c", tmp_path)
    shown = amsa("run", f"game.plugin={plugin}", "game.price=2", *terms, cwd=tmp_path).stdout
    result = read(tmp_path / "result.h5")
    supply = result["solution/aggregates"]
    expected = np.concatenate([supply - 0.4, 2 * supply], axis=-1)
    np.testing.assert_allclose(result["solution/outputs"], expected, rtol=1e-15)
    assert result["solution/output"].tolist() == [b"excess", b"revenue"]
    assert f"revenue {2 * supply.mean():.6g}" in " ".join(shown.split("Outputs:")[1].split())
