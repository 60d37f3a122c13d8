from dataclasses import asdict

import typer

from veilmark._terminal import JsonOption, StoreOption, print_json
from veilmark_engine.errors import BadInput


def verify(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """Check the ledgers' hash chains, the manifests' hashes, and that every published run was charged."""
    from veilmark_steward.run.stores import store_for
    from veilmark_store.verify import verify as verify_store

    objects = store_for(store)
    findings = verify_store(objects)
    if not (findings.entries or findings.problems):
        raise BadInput(f"there is no ledger to verify in {objects.url}")
    if as_json:
        print_json({"status": "failed" if findings.problems else "ok"} | asdict(findings))
    else:
        print(f"Checked {findings.entries} ledger entries, and {findings.files} files of {findings.runs} runs.")
        print("\n".join(f"PROBLEM: {problem}" for problem in findings.problems) or "All is in order.")
    if findings.problems:
        raise typer.Exit(1)
