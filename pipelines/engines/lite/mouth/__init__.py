"""Draws the lower face of a still picture in any lip shape. `lower_face` lists the steps in order."""
