"""The slow work beside the stream: discovery, the priors of new types, and the watches."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_ne.edge.config import Config
from edge_ne.edge.engine.linking import Linker, LinkMemory
from edge_ne.edge.engine.watch_books import LINKS
from edge_ne.edge.ledger import Ledger
from edge_ne.edge.priors import FLAT, Habit, Prior, PriorModel, blend, guess_duration
from edge_ne.edge.site.roles import Roles
from edge_ne.edge.watches.base import TrainingData
from edge_ne.edge.watches.evaluator import Armed
from edge_ne.edge.watches.links import Link
from edge_ne.edge.watches.matcher import GUESS
from edge_ne.edge.watches.watch import Watch
from edge_ne.trainer.core.dividing import Divide, undivided
from edge_ne.trainer.core.errors import EdgeNeError
from edge_ne.trainer.core.names import end_name
from edge_ne.trainer.core.timetext import DAY
from edge_ne.trainer.core.units import Units
from edge_ne.trainer.discovery.arrange import rank
from edge_ne.trainer.discovery.rules import Rule, rule_id
from edge_ne.trainer.discovery.search import Discovery, Findings, Progress
from edge_ne.trainer.discovery.series import Pool
from edge_ne.trainer.embedding.scorer import Scorer
from edge_ne.trainer.habits.census import Census, CensusMemory
from edge_ne.trainer.habits.things import Span
from edge_ne.trainer.limits.updating import FitOptions
from edge_ne.trainer.memory.knowledge import Knowledge

_MOST_NEW_PRIORS = 200  # For one pass, so that a flood of names cannot hold up discovery.
_PROFILE_GROWTH = 1.25
_GUESS_UNTIL = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    """All that a study needs, frozen. `news` has the earliest new time of each type since the last one."""

    analyst: "Analyst"
    knowledge: Knowledge
    news: Mapping[str, int]
    pinned: Collection[str]
    watches: Armed
    units: Units
    options: FitOptions
    signs: frozenset[str]
    breaks: Collection[Span]
    thorough: bool
    recount: bool

    def run(self, progress: Progress = lambda done, total: None, divide: Divide = undivided) -> "Insight":
        return self.analyst.study(self, progress, divide)


@dataclass(frozen=True)
class Insight:
    """`behind` says that a thorough study would still have work to do."""

    analyst: "Analyst"
    findings: Findings
    guesses: list[Rule]
    habits: dict[str, Habit]
    watches: Armed
    options: FitOptions
    errors: dict[str, Exception]
    behind: bool
    signs: frozenset[str]


def load_priors(path: Path | None = None) -> PriorModel | None:
    try:
        return PriorModel.load(path)
    except EdgeNeError as error:
        log.warning("going on without priors: %s", error)
        return None


class Analyst:
    """Keeps what one study leaves for the next. Use it from one thread at a time."""

    def __init__(
        self, rules: Collection[Rule], config: Config, scorer: Scorer, priors: PriorModel | None
    ) -> None:
        self._config, self._priors = config, priors
        self._discovery = Discovery(scorer, (rule for rule in rules if not rule.exact), config.zone)
        self._exact = {rule.id: rule for rule in rules if rule.exact}
        self._memory, self._census_memory = LinkMemory(), CensusMemory()
        self._habits: dict[str, Habit] = {}
        self._guesses: dict[str, Rule] = {}
        self._events_when_studied: dict[str, int] = {}
        self._unstudied: dict[str, None] = {}

    def study(self, task: Study, progress: Progress, divide: Divide) -> Insight:
        knowledge, options, pool = task.knowledge, task.options, Pool(task.knowledge, task.units)
        links = {id_: link for id_, link in task.watches[LINKS].items() if isinstance(link, Link)}
        linker = Linker(pool, links, options, self._memory, thorough=task.thorough)
        linker.find_steps(progress, divide)
        if options.is_freezing or task.recount:
            self._discovery.catch_up(afresh=options.is_freezing)
        rules, routines = self._discovery.update(
            knowledge,
            task.news,
            thorough=task.thorough,
            pinned=task.pinned,
            chains=linker.chains(),
            progress=progress,
            divide=divide,
        )
        linker.take_rules(rules)
        self._exact = {rule.id: rule for rule in linker.rules(self._exact)}
        rules = sorted((self._exact | {rule.id: rule for rule in rules}).values(), key=rank)
        self._study_types(task, progress)
        if options.is_freezing:
            self._census_memory.measured.clear()
        census = Census(
            knowledge,
            self._config.zone,
            self._census_memory,
            signs=task.signs,
            said_of_signs=Roles(Ledger(), self._config.things, {}).is_sign_of_life,
            breaks=task.breaks,
        )
        prior = partial(prior_of, self._priors, self._config)
        data = TrainingData(pool, rules, linker.links, dict(self._habits), options, census, prior, divide)
        watches: dict[str, Mapping[str, Watch]] = {LINKS: linker.links}
        errors: dict[str, Exception] = {}
        for kind in (kind for kind in self._config.alerts.kinds if kind.watch_type):
            progress(0, 0)
            try:
                watches[kind.name] = {each.id: each for each in kind.learn(data, task.watches[kind.name])}
            except Exception as error:  # noqa: BLE001 - its watches stay as they are, and the owner is told
                errors[f"the {kind.name} watch"] = error
        learned = {rule.id for rule in rules}
        guesses = [guess for guess in self._guesses.values() if guess.id not in learned]
        behind = self._discovery.behind or bool(self._unstudied)
        signs = census.signs if options.may_learn else task.signs
        return Insight(
            self,
            Findings(rules, routines),
            guesses,
            dict(self._habits),
            watches,
            options,
            errors,
            behind,
            signs,
        )

    def _study_types(self, task: Study, progress: Progress) -> None:
        knowledge = task.knowledge
        self._unstudied.update(dict.fromkeys(task.news))
        allowance = _MOST_NEW_PRIORS
        for name in list(self._unstudied):
            events, studied = knowledge.events_of(name), self._events_when_studied.get(name, 0)
            if not events:
                for cache in (self._habits, self._guesses, self._events_when_studied):
                    cache.pop(name, None)
            elif not studied and (allowance := allowance - 1) < 0:
                continue
            elif events >= _PROFILE_GROWTH * studied:
                progress(0, 0)
                self._study_type(knowledge, name)
                self._events_when_studied[name] = events
            del self._unstudied[name]

    def _study_type(self, knowledge: Knowledge, name: str) -> None:
        prior, times = prior_of(self._priors, self._config, name), knowledge.listed(name)[0].times / 1000
        if len(times):
            days = (knowledge.newest / 1000 - float(times[0])) / DAY
            self._habits[name] = Habit(blend(prior, times, self._config.zone), len(times), days)
        self._guesses.pop(name, None)
        if len(times) < _GUESS_UNTIL and (guess := guess_rule(name, prior)):
            self._guesses[name] = guess


def prior_of(priors: PriorModel | None, config: Config, name: str) -> Prior:
    return priors.prior(name, config.descriptions.get(name)) if priors else FLAT


def guess_rule(name: str, prior: Prior) -> Rule | None:
    """A stand-in for the rule from a beginning to its end, until that is learned."""
    if not (ending := end_name(name)) or not (guess := guess_duration(prior)):
        return None
    return Rule(
        id=rule_id(name, ending),
        body=name,
        head=ending,
        lag=(guess.earliest * guess.latest) ** 0.5,
        lag_low=guess.earliest,
        lag_high=guess.latest,
        confidence=guess.probability,
        mark=GUESS,
    )
