"""`foveola demo`."""

from pathlib import Path

from foveola.cli.analyze import analyze
from foveola.cli.terminal import OutOption, progress_bar, say


def demo(out: OutOption = Path("foveola-demo")) -> None:
    """Analyse a synthetic eye with four visits."""
    with progress_bar("Scanning a synthetic eye") as progress:
        from foveola.batch.files import make_folder
        from foveola.lab.demo import GCIPL_UM_A_YEAR, POSES, WEDGE_UM_A_YEAR, demo_visits
        from foveola.lab.dicom_writer import write_dicom

        make_folder(out / "scans")
        paths = [out / "scans" / f"visit{number + 1}.dcm" for number in range(len(POSES))]
        for done, (path, phantom) in enumerate(zip(paths, demo_visits(), strict=True), 1):
            write_dicom(phantom.scan, path)
            progress(done, len(paths))
    say(f"This eye loses {GCIPL_UM_A_YEAR:g} µm of GCIPL a year, plus {WEDGE_UM_A_YEAR:g} in one sector.")
    analyze(paths, out)
