# What picture-1 outlasts, and what it does not.
codecs: [jpeg:40, jpeg:30, jpeg:85+jpeg:70, webp:90, webp:75]
edits: [noise:0.01, blur:0.5, brightness:1.02, brightness:1.1, cropout:0.9, crop:0.9, resize:0.9]
