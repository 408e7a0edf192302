"""Finding tokens that have a well-known shape, under any name.

Only detect-secrets' patterns are used. Its scanner is never run, since that can send a token to its service.
"""

import re
from collections.abc import Iterator

from detect_secrets.plugins import (
    aws,
    azure_storage_key,
    discord,
    github_token,
    gitlab_token,
    high_entropy_strings,
    jwt,
    mailchimp,
    npm,
    pypi_token,
    sendgrid,
    slack,
    square_oauth,
    stripe,
    telegram_token,
    twilio,
)

from repro_kit.redact.names import is_a_jumble

# Its other detectors go by a name, as this package does with Python's syntax to help, or take a checksum, a
# version or a word in capitals for a secret.
_DETECTORS = (
    aws.AWSKeyDetector,
    azure_storage_key.AzureStorageKeyDetector,
    discord.DiscordBotTokenDetector,
    github_token.GitHubTokenDetector,
    gitlab_token.GitLabTokenDetector,
    jwt.JwtTokenDetector,
    mailchimp.MailchimpDetector,
    npm.NpmDetector,
    pypi_token.PypiTokenDetector,
    sendgrid.SendGridDetector,
    slack.SlackDetector,
    square_oauth.SquareOAuthDetector,
    stripe.StripeDetector,
    telegram_token.TelegramBotTokenDetector,
    twilio.TwilioKeyDetector,
)
_NOT_IN_THE_LIBRARY = re.compile(
    r"\b(?:github_pat_\w{20,}|hf_[A-Za-z0-9]{20,}|sk-[\w-]{20,}|AIza[\w-]{35}|xox[abeprs]-[\w-]{10,})"
)
_SHAPES = (*(shape for detector in _DETECTORS for shape in detector().denylist), _NOT_IN_THE_LIBRARY)
# The library finds only a key's first line.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=:,\\]|\.(?=\d)|-(?!-))*"
    r"(?:-----END [A-Z\d ]{0,30}-----)?"
)
_ENTROPY = high_entropy_strings.Base64HighEntropyString()
# Longer is an embedded file, and with a slash it is a path.
_MAYBE_A_TOKEN = re.compile(r"""(?<![^\s'"`=])[\w+][\w+=.~-]{22,198}[\w+=-](?![^\s'"`.]|\.\S)""", re.ASCII)
_SHORTEST = 16
_LONG_WORD = re.compile(rf"""[^\s'"`]{{{_SHORTEST},2000}}""")
_REST_OF_TOKEN = re.compile(r"(?:[\w+=-]|\.(?=[\w-]{20}))*")


def token_spans(text: str) -> Iterator[tuple[int, int]]:
    """Each long word is searched by itself, since some of the patterns slow with the square of a line's length."""
    for key in _PRIVATE_KEY.finditer(text):
        yield key.span()
    for word in _LONG_WORD.finditer(text):
        if not re.search("[A-Za-z]{2}", word[0]):  # a row of numbers
            continue
        for shape in _SHAPES:
            for found in shape.finditer(text, *word.span()):
                # A pattern may stop once it is sure, which is before the token ends.
                rest = _REST_OF_TOKEN.match(text, found.end())
                yield found.start(), rest.end() if rest else found.end()


def random_spans(text: str) -> Iterator[tuple[int, int]]:
    """Words as random as a token of an unknown service. A checksum in hex has too few kinds of character."""
    for word in _MAYBE_A_TOKEN.finditer(text):
        is_random = _ENTROPY.calculate_shannon_entropy(word[0]) > _ENTROPY.entropy_limit
        if is_random and is_a_jumble(word[0]):  # which an alphabet is not
            yield word.span()
