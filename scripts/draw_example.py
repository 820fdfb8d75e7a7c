"""Draw the README's picture from the composites: side views above, and what ftgan makes of them below."""

from PIL import Image

from ftgan import Frontalizer

VIEWS = ["a_left_profile", "a_right_quarter", "b_left_quarter", "b_right_profile", "c_left_profile", "c_right_quarter"]


def main() -> None:
    picture = Image.new("RGB", (164 * len(VIEWS) - 4, 324), "white")
    for row, frontalizer in enumerate([Frontalizer("align"), Frontalizer("gan")]):
        for column, view in enumerate(VIEWS):
            picture.paste(frontalizer(f"demo/{view}.jpg")[0].image, (164 * column, 164 * row))
    picture.save("docs/example.jpg", quality=92)


if __name__ == "__main__":
    main()
