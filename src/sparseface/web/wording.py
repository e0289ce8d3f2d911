"""The library's messages advise on command-line options. The pages have buttons instead."""

import re

from sparseface.recognition.enrolment import FORCE_HINT

_ADVICE = {
    re.escape(FORCE_HINT): "",
    r"\. If the image is a face and nothing else, use --cropped.*": "",
    r"; give --box .*": "; pick the right one under Identify",
    r": sparseface gallery rename GALLERY .*": " by renaming one to the other",
}


def for_pages(message: str) -> str:
    for advice, instead in _ADVICE.items():
        message = re.sub(advice, instead, message)
    return message
