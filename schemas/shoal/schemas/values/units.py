"""The units that a field's `unit` and `to_unit` may name."""

_BY_MEASURE: dict[str, dict[str, float]] = {
    "time": {"s": 1, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "min": 60, "h": 3600, "d": 86400},
    "length": {
        "m": 1,
        "mm": 1e-3,
        "cm": 1e-2,
        "km": 1e3,
        "in": 0.0254,
        "ft": 0.3048,
        "mi": 1609.344,
    },
    "mass": {"kg": 1, "mg": 1e-6, "g": 1e-3, "t": 1e3, "oz": 0.028349523125, "lb": 0.45359237},
    "volume": {"l": 1, "ml": 1e-3, "cl": 1e-2, "gal": 3.785411784},
    "speed": {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704, "kn": 1852 / 3600},
    "angle": {"deg": 1, "rad": 57.29577951308232},
}
MEASURES = {unit: measure for measure, units in _BY_MEASURE.items() for unit in units}


def factor(unit: str, to_unit: str | None) -> float:
    """What turns `unit` into `to_unit`, or into the first unit of its measure."""
    sizes = _BY_MEASURE[MEASURES[unit]]
    return sizes[unit] / (sizes[to_unit] if to_unit else 1)
