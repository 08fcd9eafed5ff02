# The README's comparison of watermarks.
- jpeg:50
- resize:0.5+jpeg:70
- crop:0.5+jpeg:80
- rotate:10+jpeg:80
- camera
