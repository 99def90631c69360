"""Gives footage new lip motion, using the speaker's own mouths.

Once for each piece of footage (`prepared`):

1. `neutral_shape` splits each tracked face into the head's pose, a neutral shape and the old speech.
2. `mouth_bank` cuts out a varied set of the speaker's mouths, and synthesizes the shapes that are missing.
   `closed_mouth` helps with the closed one, and `serialization` saves the bank in a survey.

Then for each frame:

3. `retrieval` finds the exemplars that are nearest the new lip shape, in a similar pose and light.
4. `renderer` warps the frame's jaw, and blends those exemplars over its mouth.
"""
