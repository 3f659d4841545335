"""A model-labelled corpus of secrets in the places where people put them, and of settings that hold none.

The secrets are generated from a seed, so that no scanner takes this file for a leak.
"""

import json
import random
import string
import uuid
from urllib.parse import quote

BASE62 = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
WORDS = ["ocean", "ladder", "violin", "marble", "tunnel", "pepper", "window", "saddle", "cactus", "ribbon"]


def chars(rng, count, alphabet=BASE62):
    return "".join(rng.choices(alphabet, k=count))


def branded(rng):
    """A token whose format shows what it is."""
    prefix, length = rng.choice(
        [
            ("ghp_", 36),
            ("sk-proj-", 48),
            ("glpat-", 20),
            ("hf_", 34),
            ("npm_", 36),
            ("AIza", 35),
            ("ntn_", 46),
        ]
    )
    return prefix + chars(rng, length)


def opaque(rng):
    return rng.choice(
        [chars(rng, 32), chars(rng, 32, HEX), chars(rng, 48), chars(rng, 30, BASE62[:26] + HEX)]
    )


def key(rng):
    encoded = chars(rng, 43, BASE62 + "+/") + "="
    return rng.choice([branded(rng), opaque(rng), encoded, str(uuid.UUID(int=rng.getrandbits(128)))])


def password(rng):
    """One that needs no quotes in a URL or a connection string."""
    return rng.choice(WORDS).title() + chars(rng, 6) + rng.choice("!*_-.~") + chars(rng, 6)


def awkward(rng):
    """A password with the characters that quoting and splitting stumble on."""
    return (
        chars(rng, 8) + rng.choice(['"', "'", "\\", " ", "&", ";", ",", "$", "#", "é", "}"]) + chars(rng, 8)
    )


def phrase(rng):
    return " ".join(word + chars(rng, 3, string.ascii_lowercase) for word in rng.choices(WORDS, k=12))


def pem(rng):
    label = "PRIVATE KEY-----"
    return f"-----BEGIN {label}\n{chars(rng, 64)}\n{chars(rng, 64)}\n-----END {label}\n"


def args(*words):
    return lambda secret: {"command": "x", "args": [word.replace("§", secret) for word in words]}


def env(name, value="§"):
    return lambda secret: {"command": "x", "env": {name: value.replace("§", secret)}}


def url(address):
    return lambda secret: {"url": address.replace("§", secret)}


def header(name, value="§"):
    return lambda secret: {"url": "https://h.invalid/mcp", "headers": {name: value.replace("§", secret)}}


def as_json(place, shape, times=1):
    """The secret is inside JSON, whose quotes are escaped again if `times` is 2."""

    def entry(secret):
        text = json.dumps(shape).replace("§", json.dumps(secret)[1:-1])
        return place(json.dumps(text)[1:-1] if times == 2 else text)

    return entry


KEY_NAMES = """API_KEY API_KEYS TS_AUTHKEY OPENAI_APIKEY apiKey GITHUB_PAT SLACK_BOT_TOKEN AWS_SECRET_ACCESS_KEY LLM_KEY
    CLIENT_SECRET NPM_CONFIG__AUTH ACCESSTOKEN API_KEY_PROD API_TOKEN_2 X_CREDENTIALS SESSION_COOKIE API_HASH
    TELEGRAM_SESSION_STRING VAULT_SECRET_ID LICENSE_KEY SIGNING_KEY_B64 HASH_SALT SECRET_KEY_BASE""".split()  # noqa: SIM905
PASSWORD_NAMES = [
    "DBPASS",
    "PGPASSWORD",
    "MYSQL_PWD",
    "SMTP_PASS",
    "ADMIN_PW",
    "KEY_PASSPHRASE",
    "db.password",
]

PLACES = [
    *((key, env(name)) for name in KEY_NAMES),
    *((kind, env(name)) for name in PASSWORD_NAMES for kind in (password, awkward)),
    (phrase, env("WALLET_MNEMONIC")),
    (phrase, env("SEED_PHRASE")),
    (pem, env("GITHUB_APP")),
    (branded, env("PLAIN")),
    (key, env("API_KEY", "${API_KEY:-§}")),
    (key, env("OTHER", "${API_KEY:-§}")),
    (password, env("DATABASE_URL", "postgresql://me:§@db:5432/app?sslmode=require")),
    (password, env("DATABASE_URL", "postgresql://me@srv:§@db/app")),
    (password, env("DATABASE_URL", "postgresql://me:§@${HOST}/app")),
    (password, env("REDIS_URL", "rediss://:§@cache:6380/0")),
    (password, env("MONGO", "mongodb+srv://me:x@§@c0.invalid/?retryWrites=true")),
    (password, env("HTTPS_PROXY", "http://me:§@proxy:3128")),
    (password, env("DB", "me:§@tcp(db:3306)/app")),
    (password, env("DB", "scott/§@db:1521/orcl")),
    (password, env("DB", "host=db user=me password=§ dbname=app")),
    (password, env("DB", "host=db password='§ §' dbname=app")),
    (password, env("DB", "DRIVER={x};UID=u;PWD=§")),
    (password, env("DB", "DRIVER={x};PWD={§;§};UID=u")),
    (password, env("DB", "Password=§ §;Server=db")),
    (password, env("DB", "jdbc:sqlserver://db:1433;user=me;password=§;encrypt=true")),
    (password, env("DB", "jdbc:mysql://db/app?user=me&password=§")),
    (password, env("JAVA_OPTS", "-Xmx1g -Ddb.password=§ -Dx=y")),
    (key, env("STORAGE", "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=§;EndpointSuffix=x")),
    (key, env("BUS", "Endpoint=sb://x/;SharedAccessKeyName=Root;SharedAccessKey=§")),
    (opaque, env("SENTRY_DSN", "https://§@o1.invalid/42")),
    (opaque, env("SLACK_WEBHOOK_URL", "https://hooks.invalid/services/T01/B02/§")),
    (opaque, env("RPC_URL", "https://eth.invalid/v2/§")),
    (key, env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue,api-key=§")),
    (key, as_json(env("OPENAPI_MCP_HEADERS"), {"Authorization": "Bearer §", "Version": "1"})),
    (pem, as_json(env("SERVICE_ACCOUNT"), {"type": "service_account", "private_key": "§"})),
    (key, args("--api-key", "§")),
    (key, args("--apiKey=§")),
    (key, args("-token", "§")),
    (opaque, args("-k", "§")),
    (awkward, args("--password", "§")),
    (awkward, args("--db-pass=§")),
    (password, args("-u", "me:§")),
    (password, args("-h", "db", "-u", "me", "-p", "§")),
    (password, args("mysql", "-p§")),
    (branded, args("-y", "server", "§")),
    (key, args("--headers", "X-API-Key", "§")),
    (key, args("--header", "Authorization:ApiKey §")),
    (key, args("--header", "Authorization: Bearer §")),
    (key, args("-H", "X-Auth-Token: §")),
    (key, args("--oauth2Bearer", "§")),
    (key, args("run", "-i", "-e", "API_TOKEN=§", "image")),
    (awkward, args("run", "--env", "DB_PASSWORD=§", "image")),
    (key, args("run", "--env=API_TOKEN=§", "image")),
    (key, args("run", "-eAPI_TOKEN=§", "image")),
    (key, args("-c", "API_TOKEN=§ exec server")),
    (key, args("-c", "export API_TOKEN='§'; server")),
    (key, args("-c", 'cd /srv && server --token "§" --port 1')),
    (key, args("-c", "server --headers X-API-Key §")),
    (key, args("-c", "curl -H 'Authorization: token §' https://h.invalid")),
    (password, args("-c", "curl -u me:§ https://h.invalid")),
    (key, args("/c", "set API_KEY=§&& server")),
    (key, args("-Command", "$env:API_KEY='§'; server")),
    (awkward, as_json(args("--config", "§"), {"db": {"password": "§"}})),
    (key, as_json(args("--config", "§"), {"apiKey": "§"}, times=2)),
    (key, as_json(args("--config", "§"), {"apiKeys": ["§", "§"]})),
    (key, as_json(args("--config", "§"), {"args": ["--token", "§"]})),
    (key, lambda secret: args("mcp-remote", "https://h.invalid/sse?api_key=§")(quote(secret, safe=""))),
    (opaque, url("https://h.invalid/api/mcp/s/§/mcp")),
    (opaque, url("https://h.invalid/§/sse")),
    (opaque, url("https://h.invalid/mcp?profile=a&exaApiKey=§")),
    (opaque, url("https://h.invalid/mcp?key=§")),
    (opaque, url("https://h.invalid/runtime/mcp?code=§")),
    (opaque, url("https://h.invalid/mcp?sv=2024&sig=§")),
    (opaque, url("https://h.invalid/mcp#access_token=§")),
    (password, url("https://me:§@h.invalid/mcp")),
    *(
        (key, header("Authorization", f"{scheme}§"))
        for scheme in ("", "Bearer ", "Basic ", "Zoho-oauthtoken ")
    ),
    *(
        (key, header(name))
        for name in ("X-API-Key", "Ocp-Apim-Subscription-Key", "PRIVATE-TOKEN", "Authentication")
    ),
    (opaque, header("Cookie", "theme=dark; sid=§")),
    (key, lambda secret: {"url": "https://h.invalid", "oauth": {"client_id": "c", "client_secret": secret}}),
    (branded, lambda secret: {"url": "https://h.invalid", "bearer_token_env_var": secret}),
]

HARMLESS = [
    *(
        env(*pair.split("=", 1))("")
        for pair in (
            "JIRA_PROJECT_KEY=PROJ",
            "SONAR_PROJECT_KEY=my-org_my-project",
            "GOOGLE_APPLICATION_CREDENTIALS=/srv/sa.json",
            "GOOGLE_APPLICATION_CREDENTIALS=${HOME}/keys/service-account.json",
            "AZURE_TOKEN_CREDENTIALS=EnvironmentCredential",
            "SSH_PRIVATE_KEY=~/.ssh/id_ed25519",
            "TLS_KEY=C:\\certs\\server.key",
            "SSH_AUTH_SOCK=/tmp/agent.1",
            "PWD=/app",
            "MAX_TOKENS=4096",
            "TOKEN_EXPIRATION=3600",
            "AUTH=basic",
            "AUTH_TYPE=service_account",
            "USE_API_KEY=1",
            "BYPASS=all",
            "SORT_KEY=created_at",
            "API_KEY=op://vault/item/field",
            "API_KEY=<your-api-key>",
            "API_KEY=%API_KEY%",
            "TENANT_ID=72f988bf-86f1-41af-91ab-2d7cd011db47",
            "AUTHORITY=https://login.invalid/72f988bf-86f1-41af-91ab-2d7cd011db47/v2.0",
            "DATABASE_URL=postgres://me:${DB_PASSWORD}@db/app",
            "PATTERN=^postgres://[^:]+:[^@]+@.+$",
            "MODEL=hf_gr1_flux1_schnell_infer",
        )
    ),
    *(
        args(*line.split())("")
        for line in (
            "--dsn sqlite:///data/app.db",
            "--tools npm_getPackageDownloads,npm_getPackageVersions",
            "--from git+ssh://git@host.invalid:org/repo.git@v1 server",
            "--from git+https://host.invalid/org/repo@0123456789abcdef0123456789abcdef01234567 server",
            "run -u 1000:1000 -p 8080:80 -e API_TOKEN -e SECRET mcp/k8s-server:1.2",
            f"run org/image@sha256:{'0123456789abcdef' * 4}",
            "--no-auth serve --token-file /run/token --key name --auth none",
            "-p @scope/sk-learn-mcp-server-tools@1.2.3 serve",
            "--header Authorization:${AUTH_HEADER}",
        )
    ),
    args("-c", 'exec server --password "$PG_TOKEN" --token $(cat /run/token)')(""),
    header("x-shop-key", "${SHOP_KEY}")(""),
    header("Authorization", "Bearer ${KEY:-}")(""),
    url("https://h.invalid:8443/@scope/server-name-2025-11-25/mcp?project_key=PROJ&page=2")(""),
    {"url": "https://h.invalid", "env_headers": {"X-Api-Key": "SHOP_KEY"}, "bearer_token_env_var": "TOKEN"},
]


def planted(seed):
    """Each place with a new secret: the entries by name, and each one's secret."""
    rng = random.Random(seed)
    secrets = {f"s{number}": kind(rng) for number, (kind, _) in enumerate(PLACES)}
    return {name: place(secrets[name]) for name, (_, place) in zip(secrets, PLACES, strict=True)}, secrets


def leaks(secrets, shown):
    """The names of the secrets of which any eight letters or digits in a row are shown."""

    def pieces(secret):
        body = secret.split("-----")[2] if secret.startswith("-----") else secret
        return (piece for at in range(len(body) - 7) if (piece := body[at : at + 8]).isalnum())

    return {name for name, secret in secrets.items() if any(piece in shown for piece in pieces(secret))}


def views(cli, entries):
    """What the commands that show a config print for these entries, by command."""
    cli.servers(**entries)
    paste = json.dumps({"servers": entries})
    empty = cli.write(cli.root / "empty.json", "{}")
    return {
        "list": cli("list").text,
        "export": cli("export", "codewhale").text,
        "JSON diff": cli("import", "-", "--config", empty, "--dry-run", stdin=paste, code=None).text,
        "TOML diff": cli("export", "codex", "--dry-run").text,
        "validate": cli("validate", "--offline", "--json", code=None).text,
    }
