"""django-oauth-toolkit on loopback, with its own consent page. Tokens last $LIFETIME seconds."""

import os
import secrets
from pathlib import Path
from wsgiref.simple_server import make_server

import django
from django.conf import settings

server = make_server("127.0.0.1", 0, None)
settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
    MIDDLEWARE=[f"{__name__}.signed_in"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": str(Path.home() / "db")}},
    # Tables are made straight from the models, which is seconds faster.
    MIGRATION_MODULES=dict.fromkeys(["auth", "contenttypes", "oauth2_provider"]),
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
    OAUTH2_PROVIDER={
        "ACCESS_TOKEN_EXPIRE_SECONDS": int(os.environ["LIFETIME"]),
        "REFRESH_TOKEN_REUSE_PROTECTION": True,
        "DCR_ENABLED": True,
        "DCR_REGISTRATION_PERMISSION_CLASSES": ["oauth2_provider.dcr.AllowAllDCRPermission"],
    },
)
django.setup()

# These need the settings.
from django.contrib.auth.models import User  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.http import JsonResponse  # noqa: E402
from django.urls import include, path  # noqa: E402
from oauth2_provider.models import AccessToken, RefreshToken  # noqa: E402


def signed_in(get_response):
    def middleware(request):
        request.user = User.objects.get()
        return get_response(request)

    return middleware


def check(request):
    token = AccessToken.objects.filter(token=request.GET["token"]).first()
    is_live = token and token.is_valid(["read"]) and token.allows_audience(os.environ["RESOURCE"])
    return JsonResponse({"active": bool(is_live)})


def logins(request):
    return JsonResponse({"live": RefreshToken.objects.filter(revoked=None).count()})


urlpatterns = [path("check", check), path("logins", logins), path("", include("oauth2_provider.urls"))]

call_command("migrate", run_syncdb=True, verbosity=0)
User.objects.create(username="user")
server.set_app(get_wsgi_application())
Path(os.environ["ADDRESS_FILE"]).write_text(f"127.0.0.1 {server.server_port}\n", "utf-8")
server.serve_forever()
