"""The class of a tag key, which says what a copy of that key could do. docs/guarded-keys.md lists the same table."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from .patterns import NONE, Patterns

KeyClass = Literal["platform", "secret", "backup", "expiry", "access", "owner", "other"]


class Signs(Struct, frozen=True):
    """What a class is recognised by. Words and stems are in lower case, separated by spaces."""

    keys: Patterns = NONE  # whole keys
    words: str = ""  # short words, which match only a whole word of the key
    stems: str = ""  # distinctive words, which also match inside a run-together word


# The keys under which Cloud Custodian and aws-janitor schedule a resource for deletion.
DELETION_MARKS = Patterns(["custodian_status", "maid_status", "aws-janitor/marked-for-deletion"])

# The first class that matches wins.
CLASSES: dict[KeyClass, Signs] = {
    "platform": Signs(
        keys=Patterns(
            [
                "kubernetes.io*",
                "k8s.io/*",
                "k8s-azure-*",
                "*.k8s.amazonaws.com/*",
                "io.cilium/*",
                "KubernetesCluster",
                "karpenter.*",
                "eks:*",
                "ebs.csi.aws.com/*",
                "CSIVolume*",
                "elasticbeanstalk:*",
                "ams:rt:*",
                "AWSElasticDisasterRecovery*",
                "AWSApplicationMigrationService*",
                "aks-managed-*",
                "hidden-*",
                "RSVaultBackup",
                "ASR-*",
                "DataSourceId",
                "Citrix*",
                "XdConfig",
            ]
        )
    ),
    "secret": Signs(
        words="pass pw cred",
        stems=(
            "password passwd passphrase pwd secret token credential apikey accesskey accountkey authkey saskey "
            "privatekey privkey connectionstring connstr"
        ),
    ),
    "backup": Signs(
        words="dlm cpm bkp retain n2ws hycu",
        stems=(
            "backup snapshot autosnap retention veeam rubrik cohesity commvault druva clumio veritas acronis zerto "
            "avamar nakivo shelvery"
        ),
    ),
    "expiry": Signs(
        keys=DELETION_MARKS,
        words="ttl",
        stems=(
            "expire expiry expiration expiring delete deletion deletable terminate termination destroy purge cleanup "
            "janitor nuke timetolive removeafter keepuntil retainuntil validuntil"
        ),
    ),
    "access": Signs(
        words="abac rbac", stems="access permission classification dataclass confidential sensitive sensitivity"
    ),
    "owner": Signs(
        words="cost cc charge team dept bu proj prj product app service svc env",
        stems=(
            "costcenter costcentre budget billing chargeback owner ownedby department businessunit project "
            "application environment"
        ),
    ),
}
# These classes follow only when the policy names the key.
GUARDED: frozenset[KeyClass] = frozenset({"secret", "backup", "expiry", "access"})
MASK = "********"

# Ordinary words that happen to contain a stem.
_LOOKALIKES = re.compile(r"secretar|accessib|accessor|accession|tokeni[sz]|determinat|projection|projector")
# What is often run together with a short word, as in `teamid`, and the plural's ending.
_ENDING = re.compile(r"(id|name|code|allocation|policy|days|hours|(?<=...)s)$")
_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]+|\d+")
# Cloud Custodian writes "MESSAGE: ACTION@DATE" under whichever key its policy chooses.
_CUSTODIAN_MARK = re.compile(r": ?[\w-]+@\d{4}[/-]\d\d?[/-]\d\d?")


def class_of(key: str, value: str | None = None) -> KeyClass:
    """Return the class of a tag. The value matters only when it has the form of a deletion mark."""
    by_name = _classes_by_name(key)[0]
    if by_name in ("access", "owner", "other") and _is_custodian_mark(value):
        return "expiry"
    return by_name


def is_expiry(key: str, value: str | None) -> bool:
    """Return whether the tag shows any sign of expiry, even if an earlier class wins, as in `SnapshotExpiry`."""
    return "expiry" in _classes_by_name(key) or _is_custodian_mark(value)


def must_not_spread(key: str, value: str | None) -> bool:
    """Return whether even an existing copy of the tag does harm, as a secret or a deletion mark does."""
    return class_of(key) == "secret" or DELETION_MARKS.match(key) or _is_custodian_mark(value)


def masked(key: str | None, value: str | None) -> str | None:
    """Return the value as people and logs may see it, which for a secret is a fixed mask."""
    return MASK if value and key and class_of(key) == "secret" else value


def _is_custodian_mark(value: str | None) -> bool:
    return value is not None and "@" in value and _CUSTODIAN_MARK.search(value) is not None


@lru_cache(4096)
def _classes_by_name(key: str) -> tuple[KeyClass, ...]:
    """Return every class that matches, in the table's order and ending with `other`."""
    words = _WORD.findall(_CASE_CHANGE.sub(" ", key).lower())
    phrases = _phrases(words)
    searchable = _LOOKALIKES.sub(" ", " ".join(words))

    def matches(signs: Signs) -> bool:
        stems = signs.stems.split()
        has_word = not phrases.isdisjoint([*signs.words.split(), *stems])
        return signs.keys.match(key) or has_word or any(stem in searchable for stem in stems)

    return (*(name for name, signs in CLASSES.items() if matches(signs)), "other")


def _phrases(words: list[str]) -> set[str]:
    """Return each word, with and without its ending, and each run of two or three, so `API key` reads as `apikey`."""
    pairs = [first + second for first, second in pairwise(words)]
    triples = [pair + third for pair, third in zip(pairs, words[2:], strict=False)]
    phrases = {*words, *pairs, *triples}
    return phrases | {_ENDING.sub("", phrase) for phrase in phrases}
