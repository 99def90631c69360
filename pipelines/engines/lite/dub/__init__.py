"""Gives footage new lip motion, using the speaker's own mouths.

Once for each piece of footage (`prepared`):

1. `neutral_shape` splits each tracked face into the head's pose, a neutral shape and the old speech. 2.
`own_sound` finds where the speaker is heard. There `calibration` fits the lip model to them. 3. `mouth_bank`
cuts out a varied set of their mouths, each an `exemplar`. `synthesis` draws the shapes that are missing,
`closed_mouth` weeds out those that only seem closed, and `serialization` saves the bank in a survey.

Then for each frame:

4. `retrieval` finds the exemplars that are nearest the new lip shape, in a similar pose and light, and whose
   `appearance` follows on from the last frame.
5. `renderer` plans the `target` mouth. `skin` moves the frame's own jaw there, except under what is in the
   `foreground`, and `lips` lays the exemplars' lips and teeth over it, once `morph` has aligned them.
"""
