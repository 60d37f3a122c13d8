"""Markdown tables, and the verdict on each target."""


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n\n" + "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines), flush=True)


def target(what, measured, *, at_most=float("inf"), at_least=float("-inf")):
    limit = f"at most {at_most:g}" if at_least == float("-inf") else f"at least {at_least:g}"
    return [what, limit, f"{measured:.3g}", "met" if at_least <= measured <= at_most else "MISSED"]
