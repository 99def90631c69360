"""The steps that every video goes through: plan it, render it to a clip, and write the clip."""
