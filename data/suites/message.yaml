# What message-1 outlasts, and what it does not.
everyday: [jpeg:50, resize:0.5+jpeg:70, webp:75, brightness:1.1, contrast:1.1]
harsh: [jpeg:20, jpeg:10, webp:30, resize:0.35+jpeg:70, blur:2, noise:0.05, cropout:0.7]
moved: [crop:0.995, crop:0.98, rotate:0.2, rotate:0.5, rotate:180]
