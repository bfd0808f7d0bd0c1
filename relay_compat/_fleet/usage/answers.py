"""What a condition comes to on one release."""

from collections.abc import Iterable
from enum import Enum


class Answer(Enum):
    """In the order in which they decide an `and`."""

    NO = 0
    UNKNOWN = 1  # it depends on the release, in a way that the scan can't work out
    EITHER = 2  # it has nothing to do with the release
    YES = 3

    @classmethod
    def of(cls, fact: object) -> "Answer":
        return cls.YES if fact else cls.NO

    def negated(self) -> "Answer":
        return {Answer.NO: Answer.YES, Answer.YES: Answer.NO}.get(self, self)


def all_of(answers: Iterable[Answer]) -> Answer:
    return min(answers, key=lambda answer: answer.value, default=Answer.YES)


def any_of(answers: Iterable[Answer]) -> Answer:
    return all_of(answer.negated() for answer in answers).negated()


def one_of(answers: Iterable[Answer]) -> Answer:
    """When it is one of these, and there is no telling which."""
    distinct = set(answers)
    if len(distinct) == 1:
        return distinct.pop()
    return Answer.UNKNOWN if Answer.UNKNOWN in distinct else Answer.EITHER
