"""What chat apps do to a photo, as attack specs. docs/attacks.md says which app does which."""

CHAT = "chat"
CHAT_SIDE = 1280
LOSSLESS = "none"
MILDER_THAN_CHAT = ("jpeg:70", "jpeg:80", "jpeg:90", "jpeg:95", LOSSLESS)
THUMBNAIL = "fit:640+jpeg:60"

CHAT_CHAINS = {
    CHAT: "fit:1280+jpeg:70",
    "whole-boxes": "app-boxes:1280+jpeg:75",
    "one-factor": "app-halve:1280+app-sample:1280+jpeg:80",
    "half-decode": "app-halve:1600+app-sample:1600:each+jpeg:70",
    "decode-only": "app-halve:1280+jpeg:78",
    "filtered-1280": "fit:1280:lanczos+jpeg:72",
    "filtered-1280-fine": "fit:1280:lanczos+jpeg:87",
    "filtered-1600": "fit:1600:lanczos+jpeg:75",
}
"""What is made for `chat` must outlast each. The harshest come first, to fail a trial early."""

APP_CHAINS = {
    **CHAT_CHAINS,
    "sampled-768": "app-halve:768+app-sample:768:each+jpeg:70",
    "feed-jpeg": "app-feed:1080+jpeg:75",
    "feed-webp": "app-feed:1080+webp:80",
}
