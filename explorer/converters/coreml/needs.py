"""What coremltools asks of an environment."""

from explorer.converters.entry import Gap, Needs, release

_NATIVE = "coremltools.libmilstoragepython"

NEEDS = Needs(
    extra="coreml",
    first_for_numpy_2={"coremltools": (8, 0)},
    telling=(_NATIVE,),
    familiar={"coremltools": ((7, 1), (9, 0))},
    gaps=(
        Gap(
            "coremltools lacks a working native library (libmilstoragepython), without which it "
            "cannot build a model. pip installs it so where it has no wheel for this system and "
            "Python. Use a Python for which it has one.",
            symptom="BlobWriter not loaded",
            is_there=lambda found: _NATIVE not in found,
        ),
        Gap(
            "coremltools calls int() on an array, which NumPy refuses from 2.4 on. So it raises "
            "wherever a trace uses a size, as in x.view(x.size(0), -1).",
            symptom="only 0-dimensional arrays can be converted to Python scalars",
            is_there=lambda found: (
                (release(found["numpy"]) or (0, 0)) >= (2, 4)
                and (release(found["coremltools"]) or (0, 0)) <= (9, 0)
            ),
            remedy="pip install 'numpy<2.4'",
        ),
    ),
)
