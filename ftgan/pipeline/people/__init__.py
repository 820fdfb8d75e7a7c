"""Who is who: among a person's photos, and among the frames of a video."""
