"""On request, a picture is adjusted until the guide sees in it the person that it sees in the photo."""
