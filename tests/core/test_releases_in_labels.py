"""A label leaves `.post0` out, unless another build would then have the same one."""

import pytest

from repro_kit.core.releases import short_name
from repro_kit.stacks import catalog


@pytest.mark.parametrize("axis", ["mxnet", "gluonnlp"])
def test_a_label_is_as_short_as_the_catalog_allows_and_still_finds_its_release(axis):
    names = [release.name for release in catalog.all_releases(axis)]
    for name in names:
        assert short_name(name) == short_name(name, beside=names)
        assert catalog.find_release(axis, short_name(name)).name == name
