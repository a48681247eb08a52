"""Which column of an outage table holds what, and the options for reading it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from windthrow.engine.errors import InputError
from windthrow.storage.tables import DateOrder, header_key

# For each role, the headers that play it, best first, in lower case without punctuation.
ROLES = {
    "area": "area areaid fipscode fips countyfips geoid",
    "lon": "lon longitude lng long",
    "lat": "lat latitude",
    "line": "line linename name",
    "event": "event eventname eventid",
    "time": "time runstarttime snapshotutc snapshottime snapshot timestamp datetime timeutc "
    "dategenerated",
    "start": "start starttime startutc outdatetime offdttm outagestart began timeoff offtime "
    "startdatetime outagestarttime outagedatetime",
    "end": "end endtime endutc indatetime outageend restored restoredtime timeon ontime "
    "timerestored enddatetime outageendtime restoretime restoredatetime restoreddatetime "
    "restorationtime restorationdatetime",
    "duration_minutes": "durationminutes durationmin durationmins",
    "duration_hours": "durationhours durationh durationhrs",
    "first_seen": "firstseen",
    "last_seen": "lastseen",
    "polyline": "areapolyline",
    "customers": "customersout numcust customersaffected maxcustomers sum customers "
    "custaffected custsaffected affectedcustomers customersinterrupted custout customercount",
    "id": "outageid jobid incidentid incident ticket ticketid ticketno ticketnum ticketnumber "
    "incidentno incidentnum incidentnumber outageno outagenum outagenumber jobno jobnumber id",
    "step": "step stepid stepno stepnum stepnumber stepseq stepsequence restorestep "
    "restorationstep restorationstage restoreseq restorationseq restorationsequence",
    "cause": "cause fieldcause dispatchercause outagecause causedesc causedescr causedescription "
    "outagecausedesc outagecausedescription causename causetext causecategory causetype "
    "primarycause causeofoutage outagereason reason eventtype causecode",
    "planned": "planned isplanned outagetype",
    "storm": "stormmode stormflag",
}
# Named as a role's column, this says that the table has none.
NONE = "none"
_SIDE_HEADERS = ("status", "district", "duration", "county", "mwintrpt", "intprt")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read outage files.

    `area_id` is the header that names areas in the areas' file, and `areas` are their ids.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    date_order: DateOrder | None = None
    area_id: str | None = None
    areas: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if unknown := sorted(self.columns.keys() - ROLES.keys()):
            raise InputError(
                f"'{unknown[0]}' is not the role of an outage column. "
                f"Choose from: {', '.join(ROLES)}."
            )

    @property
    def expected(self) -> list[tuple[str, ...]]:
        """The names that tell a header from the title above it."""
        named = [*self.columns.values(), *filter(None, [self.area_id]), *_SIDE_HEADERS]
        return [*(tuple(names.split()) for names in ROLES.values()), tuple(named)]

    def roles(self, headers: Sequence[str]) -> dict[str, str]:
        """The header of each role that the table has. A named column displaces the usual ones."""
        known = {header_key(header): header for header in reversed(headers)}
        named = {role: header_key(name) for role, name in self.columns.items() if name != NONE}
        roles = {role: known[key] for role, key in named.items() if key in known}
        for role, names in ROLES.items():
            # Any column that tells an outage's rows apart can stand for their steps.
            taken = [header for other, header in roles.items() if other != "step"]
            usual = names.split()
            # A column called `id` more often names the outage than its area.
            if role == "area" and self.area_id and header_key(self.area_id) != "id":
                usual.insert(0, header_key(self.area_id))
            free = [known[key] for key in usual if key in known and known[key] not in taken]
            if free and role not in self.columns:
                roles[role] = free[0]
        placed = {"area", "lon", "polyline", "line"} & roles.keys() or "area" in self.columns
        if not placed and header_key(self.area_id) == "id" and "id" in known:
            roles = {role: name for role, name in roles.items() if name != known["id"]}
            roles["area"] = known["id"]
        return roles

    def require(self, headers: Sequence[str], source: object, *needed: str) -> dict[str, str]:
        """`roles`, which must include those `needed` and every column that was named."""
        roles = self.roles(headers)
        named = [role for role, name in self.columns.items() if name != NONE]
        missing = [role for role in ROLES if role in (*named, *needed) and role not in roles]
        if not missing:
            return roles
        wanted = [
            f"'{self.columns[role]}'" if role in named else f"for '{role}'" for role in missing
        ]
        options = [f"--column {role}=NAME" for role in sorted(missing, key="area".__eq__)]
        points = ", or lon=NAME and lat=NAME" * ("area" in missing and "area" not in named)
        raise InputError(
            f"{source} has no column {', nor '.join(wanted)}. Its columns are {listing(headers)}. "
            f"Name the right {'ones' if missing[1:] else 'one'} with {', '.join(options)}{points}."
        )


def listing(headers: Sequence[str]) -> str:
    return ", ".join(header[:40] for header in headers[:30])
