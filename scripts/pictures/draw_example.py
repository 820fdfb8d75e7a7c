"""Draw the manual's pictures from the composites: the README's, and a face after each stage."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from alignment.geometry.canvas import to_picture
from ftgan import Frontalizer, warp
from ftgan.files.images import load_image

VIEWS = ["a_right_quarter", "b_left_quarter", "b_left_profile", "c_right_quarter"]
SIDE_PX, STEP_PX = 200, 204


def save_rows(rows: Sequence[Sequence[Image.Image]], file: str, labels: Sequence[str] = ()) -> None:
    sheet = Image.new("RGB", (STEP_PX * len(rows[0]) - 4, STEP_PX * len(rows) + (16 if labels else -4)), "white")
    for y, row in enumerate(rows):
        for x, picture in enumerate(row):
            sheet.paste(picture.resize((SIDE_PX, SIDE_PX)), (STEP_PX * x, STEP_PX * y))
    for x, label in enumerate(labels):
        ImageDraw.Draw(sheet).text((STEP_PX * x + 2, STEP_PX * len(rows)), label, "black", font_size=13)
    sheet.save(file, quality=92)


def stages(frontalizer: Frontalizer, photo: str) -> dict[str, Image.Image]:
    (face,) = frontalizer.locator(photo)
    detected, canvas, views = face.photo.copy(), to_picture(face.canvas[0]), warp([face]).outlined_views()
    x, y, width, height = face.pixel_box
    ImageDraw.Draw(detected).rectangle((x, y, x + width, y + height), outline="green", width=3)
    for point in face.head.keypoints.tolist():
        ImageDraw.Draw(canvas).circle(point, 2, "green")
    return {
        "detected": detected,
        "canvas and keypoints": canvas,
        "crop": to_picture(views.crop[0]),
        "warp": to_picture(views.warp[0]),
        "hidden": to_picture(views.hidden[0].expand(3, -1, -1)),
        "painted": frontalizer.render([face])[0].image,
    }


def main() -> None:
    photos, in_place = [load_image(f"demo/{view}.jpg") for view in VIEWS], Frontalizer(framing="photo", refine=True)
    save_rows([photos, [in_place(photo)[0].image for photo in photos]], "docs/example.jpg")
    shown = stages(Frontalizer(), "demo/b_left_quarter.jpg")
    save_rows([list(shown.values())], "docs/stages.jpg", list(shown))


if __name__ == "__main__":
    main()
