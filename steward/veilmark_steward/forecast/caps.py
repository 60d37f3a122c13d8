"""What `plan` and `check` can say of a spec's caps without reading a row."""

from veilmark_store.spec import Release
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT


def default_cap_warnings(release: Release) -> list[str]:
    """What a cap that nobody chose can cost, if the spec leaves any out."""
    weighed = release.statistics if release.weighs_rows else ()
    unstated = (each for each in weighed if "max_weight" not in each.model_fields_set)
    names = [each.name for each in unstated if not (each.chooses_cap or each.sees_whole_units)]
    if not names:
        return []
    return [
        f"max_weight is not set for {', '.join(names)}, so it is {DEFAULT_MAX_WEIGHT}: a unit with "
        f"{10 * DEFAULT_MAX_WEIGHT} rows counts for a tenth of them. Counts then come out too low, and medians lean "
        "towards the small units: by half, for baseball salaries. No margin shows that gap. "
        'Set max_weight = "auto", or see the true gap with `veilmark check`.'
    ]
