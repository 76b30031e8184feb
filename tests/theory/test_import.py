import subprocess
import sys


def test_solving_imports_no_large_library():
    source = (
        "import sys\n"
        "from invrep.theory import ClassificationRegion, PosteriorRegion\n"
        "PosteriorRegion([[[4, 1], [0, 1]], [[1, 0], [1, 4]]]).boundary(3)\n"
        "ClassificationRegion([[4, 1, 2], [1, 4, 2]]).boundary(3)\n"
        "print(*sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, check=True
    )
    loaded = set(process.stdout.split())
    assert "invrep.theory" in loaded
    assert not loaded & {"torch", "hydra", "matplotlib", "pandas", "sklearn", "cvxpy"}
