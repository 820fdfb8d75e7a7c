"""DeepFace's 3D alignment: fitting a head to keypoints, and the mesh that warps it to the front."""
