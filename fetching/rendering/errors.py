class RenderFailed(Exception):
    """Its message completes "The page was not rendered, because …"."""


class NoBrowser(RenderFailed):
    pass


class TabLost(RenderFailed):
    """The fault may lie with an earlier page of the tab, or with another tab."""

    def __init__(self) -> None:
        super().__init__("it crashed the browser or used too much memory")
