version: 0.1.0
# Up to three situations that call for the skill, and any that only look as if they do.
triggers: []
not_for: []
# Requests as people would put them.
examples: []
