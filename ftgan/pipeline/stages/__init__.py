"""The stages from a photo to a picture, in their order.

1. `locate` finds each face, its keypoints, its pose and its quality.
2. `warp` moves the face's own pixels to where a frontal photo would show them.
3. `paint` has the generator complete the warp.
4. `refine`, on request, adjusts the picture until a recogniser sees the same person in it.
5. `compose`, on request, puts the new face on the photo's own body.
6. `cutout`, on request, replaces the background.

`masks` loads the network with which the last two tell a person from the background.
"""
