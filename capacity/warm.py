"""The hours of the week in which a pool keeps nodes up for jobs that are yet to come."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

DAY = 24 * 60  # in minutes, as all times here are
WEEK = 7 * DAY
WARM_LABEL = "kapsule-pools/warm"  # on a window's CronJobs and pods, with the pool's name
WINDOW = "kapsule-pools/warm-window"  # annotates the CronJobs, for the policy pack
UNTIL = "kapsule-pools/warm-until"  # annotates the pods, for `why`
# Summer time moves windows of different zones against each other, so both halves of a year count.
_SEASONS = [datetime(2027, month, 15, tzinfo=UTC) for month in (1, 7)]


class Window(NamedTuple):
    days: tuple[int, ...]  # on which it starts; Monday is 0
    start: int  # after midnight, by the zone's clock
    end: int  # on the next day if it is below `start`
    time_zone: str
    nodes: int = 1

    def spans(self) -> Iterator[tuple[tuple[int, ...], range]]:
        """Days, and the minutes of each. A window that crosses midnight is cut there."""
        if self.start < self.end:
            yield self.days, range(self.start, self.end)
        else:
            yield self.days, range(self.start, DAY)
            yield tuple((day + 1) % 7 for day in self.days), range(self.end)

    @property
    def until(self) -> str:
        return f"{self.end // 60:02}:{self.end % 60:02} {self.time_zone}"


@cache
def average_nodes(windows: frozenset[Window], floor: int) -> Decimal:
    """Of a pool that has `floor` nodes in any case. Where windows overlap, the largest counts."""
    if not windows:
        return Decimal(floor)
    total = 0
    for season in _SEASONS:
        nodes = [floor] * WEEK
        for window in windows:
            offset = season.astimezone(ZoneInfo(window.time_zone)).utcoffset() or timedelta()
            ahead = offset // timedelta(minutes=1)
            for days, minutes in window.spans():
                for minute in (day * DAY + each for day in days for each in minutes):
                    at = (minute - ahead) % WEEK
                    nodes[at] = max(nodes[at], window.nodes)
        total += sum(nodes)
    return Decimal(total) / (WEEK * len(_SEASONS))
