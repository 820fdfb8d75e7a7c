"""The figures of docs/model-card.md that `ftgan benchmark` doesn't give.

python -m scripts.measure.model DATA PORTRAITS [val]
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from alignment.geometry.canvas import to_tensor
from alignment.geometry.maps import sample
from ftgan import Frontalizer
from ftgan.data.layouts import Photo
from ftgan.data.portraits import read_portraits
from ftgan.data.protocols import enrol
from ftgan.data.splits import PEOPLE_FILE, read_splits
from ftgan.files.images import ImageSource, load_image
from ftgan.files.tables import read_table
from ftgan.matching.recognizers import load_recognizer
from recognition.interface import Recognizer, stock_embedding


def cheek_lightness(frontalizer: Frontalizer, picture: Image.Image) -> float:
    """CIE L*, from 0 to 100, between the nose and the jaw: on the near cheek of a side view, else on both."""
    face = frontalizer.locator.largest(picture)
    if face is None:
        return np.nan
    jaw = [3, 13] if abs(face.pose.yaw) < 15 else [13 if face.pose.yaw > 0 else 3]
    points = torch.lerp(face.keypoints[jaw, None], face.keypoints[29], torch.linspace(0.3, 0.65, 12)[:, None])
    rgb = sample(to_tensor(picture)[None], points[None]).mean((0, 2, 3)).numpy()
    return float(116 * (((rgb + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]) ** (1 / 3) - 16)


def distance(a: np.ndarray | None, b: np.ndarray | None) -> float:
    """Infinite if either face was missed."""
    return np.inf if a is None or b is None else float(np.linalg.norm(a - b))


def small_turns(
    frontalizer: Frontalizer, dlib: Recognizer, photos: Sequence[Photo], tilts: Sequence[int]
) -> np.ndarray:
    """For HPID's photos at 15° and 30°: the distances to their outputs, and to the same sitting's real front."""
    hpid = [photo for photo in photos if photo.dataset == "hpid"]
    fronts = {(p.person, p.sitting): stock_embedding(dlib, load_image(p.path)) for p in hpid if p.yaw == p.tilt == 0}
    distances = []
    for photo in hpid:
        if 0 < abs(photo.yaw) <= 30 and photo.tilt in tilts:
            image = load_image(photo.path)
            faces, own = frontalizer(image), stock_embedding(dlib, image)
            made = stock_embedding(dlib, faces[0].image) if faces else None
            distances.append([distance(own, made), distance(own, fronts[photo.person, photo.sitting])])
    return np.array(distances).T


def jaw_ratios(frontalizer: Frontalizer, photos: Sequence[Photo]) -> np.ndarray:
    """For HPID's level photos at 15° and 30°: the jaw's width in the output, over that in the sitting's real front."""

    def width(picture: ImageSource) -> float:
        faces = frontalizer.locator(picture)
        return float(faces[0].head.keypoints[[4, 12]].diff(dim=0).norm() / faces[0].pose.scale) if faces else np.nan

    level = [photo for photo in photos if photo.dataset == "hpid" and photo.tilt == 0]
    fronts = {(photo.person, photo.sitting): width(photo.path) for photo in level if photo.yaw == 0}
    made = ((photo, frontalizer(photo.path)) for photo in level if 0 < abs(photo.yaw) <= 30)
    return np.array([width(faces[0].image) / fronts[photo.person, photo.sitting] for photo, faces in made if faces])


def turned_portraits(frontalizer: Frontalizer, dlib: Recognizer, folder: Path) -> np.ndarray:
    """For the val portraits from 20° to 35°: the distances to their outputs."""
    portraits, distances = read_portraits(folder), []
    for image in (load_image(photo.path) for photo in portraits.photos if portraits.splits[photo.path] == "val"):
        face = frontalizer.locator.largest(image)
        if face and 20 <= abs(face.yaw) <= 35 and (own := stock_embedding(dlib, image)) is not None:
            distances.append(distance(own, stock_embedding(dlib, frontalizer.render([face])[0].image)))
    return np.array(distances)


def main(data: Path, portraits: Path, split: str = "test") -> None:
    frontalizer, splits = Frontalizer(), read_splits([data], None)
    judges = [load_recognizer(name, torch.device("cpu")) for name in ("dlib", "facenet")]
    turned = turned_portraits(frontalizer, judges[0], portraits)
    print(f"Val portraits from 20° to 35°: {(turned < 0.45).mean():.0%} of {len(turned)} within 0.45 of the input")
    for name, tilts in (("level", [0]), ("tilted", [-30, -15, 15, 30])):
        made, real = small_turns(frontalizer, judges[0], splits[split], tilts)
        print(
            f"HPID 15° and 30°, {name}: {(made < 0.45).mean():.0%} of {len(made)} within 0.45 of the input; "
            f"{np.isinf(made).sum()} missed; real fronts {(real < 0.45).mean():.0%}"
        )
    jaws = 100 * np.nanquantile(jaw_ratios(frontalizer, splits[split]), [0.5, 0.05, 0.95])
    print("Their jaws, as a share of the real front's: median {:.0f}%; 90% from {:.0f}% to {:.0f}%".format(*jaws))

    london = [photo for photos in splits.values() for photo in photos if photo.dataset == "london"]
    fronts = enrol(london)
    galleries = [np.array([stock_embedding(j, load_image(p.path)) for p in fronts.values()]) for j in judges]
    people = {f"{r.text('dataset')}/{r.text('person')}": r.cells for r in read_table(data / PEOPLE_FILE, ["person"])}
    groups = defaultdict(list)
    for photo in splits[split]:
        if photo.dataset != "london" or photo.frontal:
            continue
        image, hits, changes = load_image(photo.path), [False, False], [np.nan, np.nan]
        for face in frontalizer(image):
            for i, (judge, gallery) in enumerate(zip(judges, galleries, strict=True)):
                if (found := stock_embedding(judge, face.image)) is not None:
                    hits[i] = list(fronts)[np.linalg.norm(gallery - found, axis=1).argmin()] == photo.person
            made, real = (cheek_lightness(frontalizer, p) for p in (face.image, load_image(fronts[photo.person].path)))
            changes = [made - cheek_lightness(frontalizer, image), made - real]
        for column in ("ethnicity", "gender"):
            groups[column, people[photo.person][column]].append((photo.person, *hits, *changes))
    for (_, group), rows in sorted(groups.items()):
        dlib, facenet, from_input, from_front = np.nanmean(np.array([row[1:] for row in rows], float), axis=0)
        print(
            f"{group}: {len({row[0] for row in rows})} people, {len(rows)} probes; rank-1 Dlib {dlib:.0%}, "
            f"FaceNet {facenet:.0%}; L* {from_input:+.1f} from the input, {from_front:+.1f} from the real front"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
