"""An engine joins an acoustic model to its front end, its way of spelling words and its search."""
