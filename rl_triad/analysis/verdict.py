"""A diagnosis in plain words, and as plain data."""

import textwrap
from typing import Any

import numpy as np

from rl_triad.analysis.diagnosis import Diagnosis
from rl_triad.analysis.stability import Stability
from rl_triad.settings.characters import for_stdout
from rl_triad.settings.text import aligned, counted

_REMEDIES = {
    "function approximation": "with a table",
    "bootstrapping": "with λ = 1",
    "off-policy": "following the target",
}


def verdict(report: Diagnosis, scans: bool) -> str:
    task, td = report.task, report["TD"]
    kind = "action" if task.chain.of_actions else "state"
    head = (
        f"{report.problem}: {kind} values, {counted(task.X.shape[1], 'weight')}, "
        f"γ = {_setting(task.gamma)}, λ = {_setting(task.lam)}, η = {report.eta:g}"
    )
    present = sum(report.legs.values())
    if td.stable:
        outcome = "TD is stable in expectation" + (
            ", despite all three legs." if present == 3 else "."
        )
    elif np.isnan(td.best_error):
        outcome = "TD diverges: the target never ends and γ is 1, so there are no finite values."
    else:
        outcome = "TD diverges, at any step size and even with no sampling noise."
    legs = [["leg of the triad", "present", "TD without it"]] + [
        [leg, "yes" if has else "no", f"{_word(report.without[leg])} {_REMEDIES[leg]}"]
        for leg, has in report.legs.items()
    ]
    methods = [["method", "in expectation", "least eigenvalue", "largest α", "RMSVE at limit"]]
    methods += map(_row, report.values())
    remarks = [textwrap.fill(remark, 96) for remark in _remarks(report, scans)]
    tables = aligned(legs, (0, 1, 2)), aligned(methods, (0, 1))
    return for_stdout("\n\n".join([head, outcome, *tables, "\n".join(remarks)]))


def _remarks(report: Diagnosis, scans: bool) -> list[str]:
    remarks = []
    if np.isfinite(best := report["TD"].best_error):
        remarks.append(f"The best RMSVE that the features allow is {_error(best, report['TD'])}.")
    if report.error_bound is not None:
        bound = _error(report.error_bound, report["TD"])
        remarks.append(
            f"On-policy, the Tsitsiklis-Van Roy bound says that TD's is at most {bound}."
        )
    if scans:
        ranges = " and ".join(
            f"from {low:.5g} to {high:.5g}" for low, high in report.stable_lambdas
        )
        remarks.append(f"TD is stable for λ {ranges}." if ranges else "TD is stable for no λ.")
    if report.task.gamma.min() == 1 and not report.task.chain.ends.any():
        remarks.append("The target never ends and γ is 1, so sums along it, such as ETD's, grow.")
    if "QLearning" in report:
        remarks.append(
            "The verdict on Q-learning is local: it holds only while its greedy "
            "policy is the target."
        )
    if report.followon_variance_is_finite:
        remarks.append("The emphatic follow-on trace has finite variance.")
    else:
        remarks.append(
            f"The emphatic follow-on trace has infinite variance (its second moment grows "
            f"{report.followon_growth:.3g}-fold a step), so sampled ETD may be unusable, and so "
            "may Monte Carlo and λ near 1."
        )
    if not report.trace_variance_is_finite:
        remarks.append(
            "At this λ, eligibility traces that multiply ratios have infinite variance: sampled "
            "runs can blow up although their expected updates are stable."
        )
    remarks.append("All of this is about expected updates. Sampled ones need smaller steps.")
    return remarks


def _row(method: Stability) -> list[str]:
    moving = method.eigenvalues[method.eigenvalues != 0]
    least = f"{moving.real.min():.5g}" if moving.size else "0"
    if not method.stable:
        return [method.name, "diverges", least, "-", "-"]
    step = "any" if method.max_step_size == np.inf else f"{method.max_step_size:.4g}"
    return [method.name, "stable", least, step, _error(method.error, method)]


def _error(value: float, method: Stability) -> str:
    if np.isnan(value):
        return "-"
    scale = np.abs(method.initial).max() + np.abs(method.task.values).max()
    return "0" if value < 1e-9 * scale else f"{value:.4g}"


def _word(stable: bool) -> str:
    return "stable" if stable else "diverges"


def _setting(values: Any) -> str:
    return "by state" if np.ptp(values) else f"{values[0]:g}"


def as_dict(report: Diagnosis, scans: bool) -> dict[str, Any]:
    return {
        "problem": report.problem,
        "legs": report.legs,
        "stable_without": report.without,
        "methods": {
            name: {
                "stable": method.stable,
                "eigenvalues": [[z.real, z.imag] for z in method.eigenvalues.tolist()],
                "max_step_size": method.max_step_size,
                "fixed_point": method.fixed_point,
                "error": method.error,
            }
            for name, method in report.items()
        },
        "best_error": report["TD"].best_error,
        "error_bound": report.error_bound,
        "stable_lambdas": report.stable_lambdas if scans else None,
        "followon_growth": report.followon_growth,
        "followon_variance_is_finite": report.followon_variance_is_finite,
        "trace_variance_is_finite": report.trace_variance_is_finite,
        "verdict": report.verdict,
    }
