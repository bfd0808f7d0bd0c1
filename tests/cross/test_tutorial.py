"""The tutorial works word for word, with a loopback receiver in Phoenix's place."""

from support import tutorial


def test_each_command_prints_what_the_page_shows_and_two_traces_arrive(release, receiver):
    phoenix = receiver()
    assert tutorial.follow(release, phoenix.url) > 0
    assert phoenix.span_names == ["calculator", "calculator", "chat", "chat"]
