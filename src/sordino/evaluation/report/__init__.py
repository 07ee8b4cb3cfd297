"""The page of `sordino inspect`: what cleaning did to a recording, to see and to hear."""
