"""Checking a store: its ledgers' chains, its manifests' hashes, and that every published run was charged."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from veilmark_store.errors import Unavailable, VeilmarkError
from veilmark_store.ledger import Ledger, datasets
from veilmark_store.objects import Objects
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId


@dataclass
class Findings:
    entries: int = 0
    runs: int = 0
    files: int = 0
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Add an error raised in the block to `problems`, and go on. An outage is still raised."""
        try:
            yield
        except Unavailable:
            raise
        except VeilmarkError as error:
            self.problems.append(str(error))


def verify(objects: Objects) -> Findings:
    findings = Findings()
    # Runs are listed first, so that one published meanwhile does not seem uncharged.
    finished = [key for key in objects.keys("runs") if key.endswith("/finished.json")]
    manifests = [key for key in objects.keys("releases") if key.endswith("/manifest.json")]
    ledgers = {name: _checked_ledger(objects, name, findings) for name in datasets(objects)}
    for folder in sorted({key.split("/", 1)[1].rpartition("/")[0] for key in (*manifests, *finished)}):
        with findings.noting():
            run = RunId.parse(folder)
            if not objects.exists(run.manifest):
                raise VeilmarkError(f"{run} was published, but its manifest is missing")
            published = Published.of(objects, run)
            findings.runs += 1
            for path in published.manifest.files:
                with findings.noting():
                    published.file(path)
                    findings.files += 1
            _check_charged(published, ledgers.get(published.manifest.dataset))
    return findings


def _checked_ledger(objects: Objects, dataset: str, findings: Findings) -> Ledger | None:
    with findings.noting():
        packed, entries = Ledger(objects, dataset), Ledger(objects, dataset).chain
        packed.account()
        entries.refresh(use_packs=False)
        count = len(packed.chain.links)
        findings.entries += len(entries.links)
        if len(entries.links) < count or entries.hash(count) != packed.chain.hash(count):
            raise VeilmarkError(f"the entries of ledger/{dataset} differ from their packed copies")
        return packed
    return None


def _check_charged(published: Published, ledger: Ledger | None) -> None:
    manifest = published.manifest
    if ledger is None or manifest.ledger_entry > len(ledger.chain.links):
        raise VeilmarkError(f"{published.run} is published, but no sound ledger of {manifest.dataset} holds its charge")
    charge = ledger.chain.links[manifest.ledger_entry - 1].event
    stated = (str(published.run), manifest.plan, manifest.epsilon, manifest.rho, manifest.guarantee)
    charged = charge.kind == "charge" and (charge.run, charge.plan, charge.epsilon, charge.rho, charge.guarantee)
    if charged != stated or ledger.chain.hash(manifest.ledger_entry) != manifest.ledger_hash:
        raise VeilmarkError(f"{published.run} does not match its charge, {ledger.chain.key(manifest.ledger_entry)}")
