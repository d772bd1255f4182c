"""The sentences of a review that are about the change, not about its anchors."""

ONLY_COMMENTS = "only comments changed, so this edit is not to blame for any fault"
WAIVER = "a file that may be a detector config passes only if we can read it: mend it, or give --exclude {}"
LOST_ANCHORS = "it had anchors before this edit, but now {}"
NO_LONGER_JUDGED = "its fit could be judged before this edit, but not now: {}"
OTHER_DATA = (
    "the training set changed, and the match score falls from {:.2f} to {:.2f}: `patch` would raise it again"
)
