"""Asks each question that applies to a task, and tells a model's faults from rows that are merely hard."""

from sqlslice.auditing.questions import refuse_own_question
from sqlslice.auditing.result import Audit
from sqlslice.auditing.run import audit, audit_source, opened_for_audit

__all__ = ["Audit", "audit", "audit_source", "opened_for_audit", "refuse_own_question"]
