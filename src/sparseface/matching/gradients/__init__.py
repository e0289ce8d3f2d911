"""The matchers that need no network: texture, contours and shape, and the pose search that they share."""
