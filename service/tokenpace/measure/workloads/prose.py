"""A seeded generator of plain English prose.

Its output is part of the method. Any change to the words or their use needs a new VERSION.
"""

import random
import re
from collections.abc import Iterator

VERSION = "prose-1"

_WORDS = {
    "person": "the baker|the harbor master|a young teacher|the oldest farmer|the town clerk|"
    "a visiting engineer|the night nurse|the editor of the local paper|a retired pilot|"
    "the owner of the mill|one of the students|the new doctor|a careful driver|the mayor|"
    "the head gardener|a traveling musician|the station manager|a quiet neighbor|the carpenter|"
    "the captain of the ferry|a history student|the village judge|an old sailor|the cook",
    "group": "the council|most families|the shop owners|the children|the fishing crews|"
    "several visitors|the workers|the school board|people from the valley|the volunteers|"
    "the older residents|a few writers|the builders|the farmers|the members of the club",
    "place": "the old market|the north bridge|the public library|the river path|the station|"
    "the upper field|the town hall|the small museum|the eastern road|the harbor|the school yard|"
    "the main square|the water tower|the edge of the forest|the stone church|the post office|"
    "the narrow beach|the glass factory|the winter garden|the lower village|the island",
    "thing": "a map of the coast|the weather records|a box of letters|the annual budget|"
    "a broken clock|the building plans|a list of names|the water supply|an unusual painting|"
    "the train schedule|a wooden boat|the price of bread|the spring harvest|a set of keys|"
    "the roof of the school|an old photograph|the street lights|a long report|the garden wall|"
    "the new engine|a book of songs|the evening program|the festival|a bag of seeds",
    "did": "studied|described|examined|discussed|defended|questioned|remembered|reviewed|"
    "mentioned|ignored|checked|praised|noticed|learned about|asked about|wrote about|"
    "worried about|talked about|looked at|argued over",
    "do": "repair|protect|replace|understand|improve|explain|record|share|study|pay for|"
    "look after|find out more about",
    "when": "early in the spring|after the storm|on the first day of the fair|late that evening|"
    "before the winter came|during the dry summer|a few weeks later|on market days|"
    "at the end of the year|soon after sunrise|in the second season|while the road was closed|"
    "long before the railway arrived|once the rain had stopped|toward the middle of the month",
    "how": "with great care|in some detail|without much hope|for several hours|more than once|"
    "with real interest|in a low voice|as usual|against all advice|with some surprise|"
    "for the first time|in public",
    "quality": "useful|strange|expensive|simple|important|difficult|familiar|beautiful|"
    "uncertain|practical|valuable|ordinary|reliable|popular",
    "because": "the river had changed its course|money was short that year|"
    "nobody had kept a copy|the nights were growing longer|trade had begun to return|"
    "the first attempt had failed|so many people had moved away|the law required it|"
    "there was little else to do|the ships were late again|the ground was still wet|"
    "an answer was needed by morning|the town was growing quickly|the facts were not yet known",
    "number": "two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|forty",
    "span": "days|weeks|months|years|winters|summers",
}
CHOICES = {slot: words.split("|") for slot, words in _WORDS.items()}
SENTENCES = (
    "{when}, {person} {did} {thing} {how}.",
    "{person} walked to {place} {when} and {did} {thing}.",
    "{group} agreed to {do} {thing}, mainly because {because}.",
    "it took {number} {span} to {do} {thing}, and {group} still found the work {quality}.",
    "although {because}, {person} decided to stay near {place}.",
    "according to {person}, {thing} had seemed {quality} for at least {number} {span}.",
    "why did {group} wait {number} {span} to {do} {thing}?",
    "nobody at {place} could say whether {person} had ever {did} {thing}.",
    "when {group} met at {place}, they {did} {thing} {how}.",
    "some said that {because}, while others simply {did} {thing}.",
    "the way from {place} to {place} was {quality}, so {person} set out {when}.",
    "{person} told {group} that it would be {quality} to {do} {thing}.",
    "for {number} {span}, {group} {did} {thing} and little else.",
    "what {person} wanted most was to {do} {thing} {when}.",
    "if {group} had known that {because}, they might have gone to {place} instead.",
    "the notes kept at {place} show that {person} {did} {thing} {when}.",
    "since {because}, {group} asked {person} to {do} {thing}.",
    "to {person}, {place} looked more {quality} than it had in {number} {span}.",
    "{group} {did} {thing} {how}, but {person} was thinking of {place}.",
    "a letter sent from {place} {when} explains that {because}.",
)


def sentences(seed: int) -> Iterator[str]:
    """Yields sentences without end. The same seed gives the same text on every machine."""
    # Of all the random functions, only random() gives the same values in every Python release.
    draw = random.Random(seed).random

    def pick(slot: re.Match[str]) -> str:
        choices = CHOICES[slot[1]]
        return choices[int(draw() * len(choices))]

    while True:
        sentence = re.sub(r"\{(\w+)\}", pick, SENTENCES[int(draw() * len(SENTENCES))])
        yield sentence[0].upper() + sentence[1:]
