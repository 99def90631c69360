"""The default engine, which moves the source's own pixels and runs in real time on a CPU.

- `engine` implements the engine protocols, and is the place to start reading.
- `portrait` animates a photo: it cuts the person out, redraws the mouth and eyes, and warps the head.
- `dub` gives footage new lip motion by retrieving and blending mouths from the same footage.
- `mouth` draws the lower face of a still picture in any lip shape. Dubs use it for shapes that footage lacks.

Lengths that end in `_cm` are centimetres of the canonical face, so they hold at any picture size. Axes are
the picture's: x points right, y down and z away. Most functions work on a window, which is a batch of
consecutive frames, because threads wait for the interpreter's lock at every call.
"""
