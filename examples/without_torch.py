import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model, photo_file, front_file = sys.argv[1:]
photo = ImageOps.exif_transpose(Image.open(photo_file)).convert("RGB")
pictures, yaws = onnxruntime.InferenceSession(model).run(["picture", "yaw"], {"photo": np.asarray(photo)})
for picture, yaw in zip(pictures, yaws, strict=True):  # One face, or none.
    Image.fromarray(picture).save(front_file)
    print(f"The face was turned by {yaw:.0f} degrees.")
