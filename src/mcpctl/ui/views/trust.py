"""What has changed in a project's file since it was trusted."""

from mcpctl.base.text import Json, to_json
from mcpctl.services.trust_project import Review
from mcpctl.ui.output import Stream, Styled


def changes(stream: Stream, review: Review) -> None:
    if not review.changes:
        stream.message("The file has changed since you trusted it, but none of its servers has.")
        return
    stream.message("Changed since you trusted it:")
    for name, kind, differences in review.changes:
        stream.message("  ", Styled(name, "name"), f"  {kind}", indent=4)
        if kind == "changed" and not differences:
            stream.message("    a masked value has changed; read the file itself", indent=6)
        for field, old, new in differences if kind != "removed" else ():
            for mark, value, style in (("-", old, "bad"), ("+", new, "good")):
                if value is not None:
                    stream.message(
                        Styled(f"    {mark} {field}: {to_json(value, indent=None)}", style), indent=8
                    )


def document(review: Review) -> list[Json]:
    return [
        {
            "name": name,
            "change": kind,
            "fields": [{"field": field, "before": old, "after": new} for field, old, new in differences],
        }
        for name, kind, differences in review.changes
    ]
