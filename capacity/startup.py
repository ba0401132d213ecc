import atexit
import gc


def collect_garbage_seldom() -> None:
    """Call it before the big imports. Collecting while SDKs load, and again on exit, is a third of a short run."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
