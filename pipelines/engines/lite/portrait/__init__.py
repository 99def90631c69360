"""Animates a photo by warping its head, eyes and shoulders.

Once for each portrait (`prepared`):

1. `background` separates the person from what is behind them, which `inpainting` fills in.
2. `rig` gives each point of the person a depth, and weights that tie it to the head, body, brows and cheeks.
   It leaves any `glasses` their shape.

Then for each frame (`renderer`):

3. The lower face (`mouth.lower_face`), the `forehead` and the `eyes` are redrawn, and pasted on a `texture`
   of the person.
4. `head` warps that texture to the frame's pose, over the background. It stretches the person where they
   would otherwise leave one of the picture's `edges`.
"""
