"""Turns rules into CrossGuard policies."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from pulumi_policy import (
    EnforcementLevel,
    Policy,
    PolicyPack,
    PolicyResource,
    ReportViolation,
    ResourceValidationArgs,
    ResourceValidationPolicy,
    StackValidationArgs,
    StackValidationPolicy,
)
from pulumi_policy.proxy import UnknownValueError

from capacity.errors import Unavailable, UserError
from policies.adapters.resource import UNKNOWN, CannotCheck, Resource
from policies.evaluation import evaluate, stops_the_run, unused_waivers
from policies.findings import ContextT, Finding, Rule, unavailable
from policies.report import text
from policies.settings import stack_config
from policies.settings.pack import PackSettings, pack_settings
from policies.settings.sections import NAMESPACE

ContextT_co = TypeVar("ContextT_co", covariant=True)

WARNINGS = "Warnings and waivers. A mandatory policy can only block, so they are printed here."
ALLOW_UNCHECKED = f"pulumi config set --path {NAMESPACE}:guardrails.allowUnchecked true"


class Adapter(Protocol[ContextT_co]):
    """Builds the rules' context, or None when there is nothing to check.

    May raise `Unavailable` or `CannotCheck`.
    """

    def of_resource(self, resource: Resource, settings: PackSettings) -> ContextT_co | None: ...

    def of_stack(
        self, resources: Sequence[Resource], settings: PackSettings
    ) -> ContextT_co | None: ...

    def source(self) -> str | None:
        """Where the account data came from, once any has been used."""


class Pack(Generic[ContextT]):
    """Serves one run of the engine."""

    def __init__(
        self,
        rules: Sequence[Rule[ContextT]],
        adapter: Adapter[ContextT],
        sections: Callable[[], Mapping[str, Any]] = stack_config.sections,
        today: date | None = None,
    ) -> None:
        self._rules = rules
        self._adapter = adapter
        self._sections = sections
        self._today = today or datetime.now(UTC).date()
        self._own_config: dict[str, Mapping[str, Any]] = {}
        self._settings: dict[str, PackSettings] = {}
        self._refused: set[str] = set()
        self._seen: dict[str, Resource] = {}
        self._stack: list[Resource] | None = None
        self.findings: list[Finding] = []
        self._warnings: dict[str | None, list[Finding]] = defaultdict(list)

    def serve(self, name: str) -> None:
        """Never returns."""
        PolicyPack(name, self.policies(), EnforcementLevel.MANDATORY)

    def policies(self) -> list[Policy]:
        policies: list[Policy] = []
        for rule in self._rules:
            level = EnforcementLevel.MANDATORY if rule.can_block else EnforcementLevel.ADVISORY
            if rule.scope != "stack":
                check = partial(self._check_resource, rule)
                policies.append(
                    ResourceValidationPolicy(
                        rule.name, rule.summary, check, enforcement_level=level
                    )
                )
            if rule.scope != "resource":
                name = f"{rule.name}-stack" if rule.scope == "both" else rule.name
                policies.append(
                    StackValidationPolicy(
                        name, rule.summary, partial(self._check_stack, rule), level
                    )
                )
        advisory = EnforcementLevel.ADVISORY
        # Policies run in order, so these two come after everything that they print.
        return [
            *policies,
            ResourceValidationPolicy(
                "warnings", WARNINGS, self._warn_of_resource, enforcement_level=advisory
            ),
            StackValidationPolicy("warnings-stack", WARNINGS, self._warn_of_stack, advisory),
        ]

    def _check_resource(
        self, rule: Rule[ContextT], args: ResourceValidationArgs, report: ReportViolation
    ) -> None:
        if args.urn not in self._seen:
            self._seen[args.urn] = _resource(args)
        self._own_config[rule.name] = args.get_config()
        try:
            settings = self._settings_of(rule.name)
        except UserError as error:
            return self._refuse(rule, error, report)
        findings = self._evaluate(
            rule, partial(self._adapter.of_resource, self._seen[args.urn]), settings
        )
        return self._report(rule, findings, settings, report, args.urn)

    def _check_stack(
        self, rule: Rule[ContextT], args: StackValidationArgs, report: ReportViolation
    ) -> None:
        if self._stack is None:
            self._stack = [self._with_links(resource) for resource in args.resources]
        self._own_config[rule.name] = {**self._own_config.get(rule.name, {}), **args.get_config()}
        self._settings.pop(rule.name, None)
        try:
            settings = self._settings_of(rule.name)
        except UserError as error:
            return self._refuse(rule, error, report)
        reported = {_identity(finding) for finding in self.findings}
        findings = self._evaluate(rule, partial(self._adapter.of_stack, self._stack), settings)
        fresh = [finding for finding in findings if _identity(finding) not in reported]
        return self._report(rule, fresh, settings, report, None)

    def _warn_of_resource(self, args: ResourceValidationArgs, report: ReportViolation) -> None:
        for finding in self._warnings.pop(args.urn, []):
            report(_text(finding), None)

    def _warn_of_stack(self, _: StackValidationArgs, report: ReportViolation) -> None:
        findings = self._warnings.pop(None, [])
        # Our components use such waivers for edits that no pack sees.
        for name in (name for name in self._settings if name != "disruptive-change"):
            guardrails = self._settings[name].guardrails
            findings += unused_waivers([name], self.findings, guardrails, self._today)
        for finding in findings:
            report(_text(finding), finding.urn)

    def _settings_of(self, rule: str) -> PackSettings:
        if rule not in self._settings:
            self._settings[rule] = pack_settings(self._sections(), rule, self._own_config[rule])
        return self._settings[rule]

    def _refuse(self, rule: Rule[ContextT], error: UserError, report: ReportViolation) -> None:
        """Once is enough to fail the run.

        Every resource would otherwise repeat the same error.
        """
        if str(error) not in self._refused:
            report(str(error), None)
        if rule.can_block:
            self._refused.add(str(error))

    def _evaluate(
        self,
        rule: Rule[ContextT],
        adapt: Callable[[PackSettings], ContextT | None],
        settings: PackSettings,
    ) -> list[Finding]:
        try:
            context = adapt(settings)
        except Unavailable as error:
            return [replace(unavailable(error), rule=rule.name)]
        except CannotCheck as error:
            return [replace(error.finding, rule=rule.name)]
        return (
            [] if context is None else evaluate([rule], context, settings.guardrails, self._today)
        )

    def _report(
        self,
        rule: Rule[ContextT],
        findings: list[Finding],
        settings: PackSettings,
        report: ReportViolation,
        urn: str | None,
    ) -> None:
        self.findings += findings
        for finding in findings:
            if finding.level != "unchecked" and (source := self._adapter.source()):
                finding = finding.noting(f"Account data: {source}.")
            if stops_the_run(finding, settings.guardrails) or not rule.can_block:
                report(_text(finding), finding.urn)
            else:
                self._warnings[urn].append(finding)

    def _with_links(self, resource: PolicyResource) -> Resource:
        # Stack policies get outputs, which a preview leaves largely unknown. The inputs came by
        # earlier.
        now = _resource(resource)
        return replace(
            self._seen.get(resource.urn, now),
            outputs=now.inputs,
            parent=resource.parent.urn if resource.parent else None,
            dependencies=tuple(other.urn for other in resource.dependencies),
            property_dependencies={
                key: tuple(other.urn for other in others)
                for key, others in resource.property_dependencies.items()
            },
        )


def _resource(source: ResourceValidationArgs | PolicyResource) -> Resource:
    provider = source.provider
    return Resource(
        source.resource_type,
        source.name,
        source.urn,
        _plain(source.props),
        provider=_plain(provider.props) if provider else {},
        provider_urn=provider.urn if provider else None,
        ignored=tuple(source.opts.ignore_changes),
        protected=source.opts.protect,
    )


def _plain(proxy: Any) -> Any:
    """The policy SDK abandons a policy that touches an unknown value, even a mandatory one."""
    if isinstance(proxy, Mapping):
        return {key: _item(proxy, key) for key in proxy}
    if isinstance(proxy, Sequence) and not isinstance(proxy, str | bytes):
        return [_item(proxy, index) for index in range(len(proxy))]
    return proxy


def _item(container: Any, key: str | int) -> Any:
    try:
        return _plain(container[key])
    except UnknownValueError:
        return UNKNOWN


def _identity(finding: Finding) -> tuple[object, ...]:
    """One fault gives one finding, though both the resource policy and the stack policy see it."""
    return (finding.rule, finding.level, finding.pool, finding.urn, finding.path)


def _text(finding: Finding) -> str:
    if finding.level == "unchecked":
        fixes = [*finding.fixes, f"to go on without this check, run `{ALLOW_UNCHECKED}`"]
        finding = replace(finding, fixes=fixes)
    return text(finding)
