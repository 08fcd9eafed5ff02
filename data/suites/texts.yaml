# What a short text should outlast, in a photo of Kodak's size.
- jpeg:50
- crop:0.5+jpeg:80
- rotate:-180..180+jpeg:80
- fit:384
- resize:0.5+jpeg:70
- webp:75
