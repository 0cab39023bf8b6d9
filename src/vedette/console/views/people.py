"""Users, and the audit trail of what they did."""

from fastapi import HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from vedette.console.access import ADMINISTRATOR, Done, routers
from vedette.console.desk import Visiting
from vedette.console.views.common import ROWS, PageNumber
from vedette.knowledge import users
from vedette.knowledge.audit import Deed, find_deeds
from vedette.knowledge.users import Role, User

pages, api = routers("Users")


class Newcomer(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str = Field(max_length=200)
    role: Role


class Token(BaseModel):
    name: str
    token: str = Field(description="It cannot be shown again.")


@api.get("/users", openapi_extra=ADMINISTRATOR)
def list_users(visit: Visiting) -> list[User]:
    """Everyone who has a token."""
    with visit.reading() as connection:
        return users.find_users(connection)


@api.post("/users", openapi_extra=ADMINISTRATOR, status_code=201)
def add_user(visit: Visiting, newcomer: Newcomer) -> Token:
    """Make a user, and give their token."""
    name, role = newcomer.name, newcomer.role
    with visit.acting("add user", f"{name} as {role}") as connection:
        return Token(name=name, token=users.add_user(connection, name, role, visit.now))


@api.delete("/users/{name}", openapi_extra=ADMINISTRATOR)
def remove_user(visit: Visiting, name: str) -> Done:
    """Their token and their sessions stop working at once."""
    if name == visit.actor:
        raise HTTPException(409, "You cannot remove yourself. Use `vedette users remove`.")
    with visit.acting("remove user", name) as connection:
        users.remove_user(connection, name)
    return Done(message=f"Removed {name}.")


@api.get("/audit", openapi_extra=ADMINISTRATOR)
def audit_trail(visit: Visiting, page: PageNumber = 1) -> list[Deed]:
    """What people did or were refused, the latest first, 50 to a page."""
    with visit.reading() as connection:
        return find_deeds(connection, limit=ROWS, offset=(page - 1) * ROWS)


@pages.get("/users", openapi_extra=ADMINISTRATOR)
def users_page(visit: Visiting) -> Response:
    return visit.page("users.html", users=list_users(visit), roles=list(Role))


@pages.get("/audit", openapi_extra=ADMINISTRATOR)
def audit_page(visit: Visiting, page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        deeds = find_deeds(connection, limit=ROWS + 1, offset=(page - 1) * ROWS)
    return visit.page("audit.html", deeds=deeds[:ROWS], page=page, more=len(deeds) > ROWS)
