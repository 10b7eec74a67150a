"""The page at `/`: static files that call /screen and /info as any other client does."""

from importlib import resources

from fastapi import APIRouter, Response

# The browser enforces that nothing loads from outside, and that no prompt can run as a script.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

router = APIRouter(include_in_schema=False)


def _publish(path: str, file: str, media_type: str) -> None:
    content = (resources.files(__package__) / file).read_bytes()
    headers = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"}

    @router.get(path)
    async def send() -> Response:
        return Response(content, media_type=media_type, headers=headers)


_publish("/", "index.html", "text/html")
_publish("/page/style.css", "style.css", "text/css")
for _script in ("main.js", "charts.js", "examples.js"):
    _publish(f"/page/{_script}", _script, "text/javascript")
