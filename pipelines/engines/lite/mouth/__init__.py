"""Draws the lower face in any lip shape, for portraits and for dubs."""
