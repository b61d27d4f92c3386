"""The settings in likecase.toml. The commented example in config/ explains each one."""

import ipaddress
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from likecase.errors import SettingsError


def _valid_ae_title(title: str) -> str:
    title = title.strip()
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError(f"{title!r} is not an AE title: use 1 to 16 ASCII characters, without a backslash")
    return title


def _beside_settings(path: Path, info: ValidationInfo) -> Path:
    return info.context["folder"] / path if info.context else path


AETitle = Annotated[str, AfterValidator(_valid_ae_title)]
Port = Annotated[int, Field(ge=1, le=65535)]
Count = Annotated[int, Field(ge=1)]
Duration = Annotated[float, Field(gt=0, allow_inf_nan=False)]
File = Annotated[Path, AfterValidator(_beside_settings)]
AnswerObject = Literal["list", "overlay", "presentation-state", "cad", "montage"]
USUAL_OBJECTS: tuple[AnswerObject, ...] = ("list", "overlay", "montage")
RegionMethod = Literal["fused", "encoder", "tree"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class NodeSettings(Section):
    ae_title: AETitle = "LIKECASE"
    ask_ae_title: AETitle = "LIKECASE_ASK"
    host: str = "0.0.0.0"
    port: Port = 11112
    trial: bool = False
    quiet_seconds: Duration = 60
    wait_seconds: Duration = 600
    retention_days: Duration = 30
    silence_hours: Duration = 96
    workers: Count = 1
    review_queue: Annotated[int, Field(ge=0, le=100_000)] = 200


class Limits(Section):
    associations: Count = 100
    connect_seconds: Duration = 10
    idle_seconds: Duration = 60
    object_mb: Count = 4096
    free_disk_mb: Count = 1024
    job_seconds: Duration = 600
    job_memory_mb: Count = 6144
    delivery_hours: Duration = 72


class Peer(Section):
    ae_title: AETitle
    host: Annotated[str, Field(min_length=1)]
    port: Port | None = None
    tls: bool = False
    issuer: str = ""
    character_set: str = ""
    answers_to: tuple[AETitle, ...] = ()
    objects: tuple[AnswerObject, ...] = USUAL_OBJECTS
    fetch: Literal["move", "get", "dicomweb", "none"] = "move"
    catch_up: bool = True
    dicomweb_url: str = ""
    username: str = ""
    password: SecretStr = SecretStr("")

    @property
    def reachable(self) -> bool:
        return bool(self.port or self.dicomweb_url)

    @field_validator("objects", mode="before")
    @classmethod
    def _objects_are_known(cls, given: object) -> object:
        known = get_args(AnswerObject)
        if not (isinstance(given, list | tuple) and given):
            raise ValueError(f'give a list such as ["list", "montage"], with at least one of {", ".join(known)}')
        if unknown := [name for name in given if name not in known]:
            raise ValueError(f"{unknown[0]!r} is not an object that Likecase writes: choose from {', '.join(known)}")
        return tuple(dict.fromkeys(given))

    @model_validator(mode="after")
    def _dicomweb_has_an_address(self) -> Self:
        if self.fetch == "dicomweb" and not self.dicomweb_url:
            raise ValueError('fetch = "dicomweb" needs dicomweb_url')
        return self


class TlsSettings(Section):
    certificate: File
    key: File
    trusted: File
    required: bool = True
    """Whether the node's port speaks TLS. If not, the files serve only to call peers with tls = true."""


class Hl7Settings(Section):
    port: Port = 2575
    hosts: Annotated[tuple[str, ...], Field(min_length=1)]
    issuer: str = ""
    character_set: str = "utf-8"
    tls: bool = False


class ConsoleSettings(Section):
    enabled: bool = True
    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Port = 8104
    names: tuple[str, ...] = ()
    certificate: File | None = None
    key: File | None = None
    viewer_url: str = ""

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("certificate and key must be given together")
        if self.enabled and not self.certificate and not is_loopback(self.host):
            raise ValueError(f"host {self.host} lies beyond this computer, which needs TLS: give certificate and key")
        if self.viewer_url and not re.match(r"(?i)(?!javascript|data)[a-z][a-z0-9+.-]*://", self.viewer_url):
            raise ValueError("viewer_url must be a whole address, such as https://viewer.example.org/{study_uid}")
        if unknown := set(re.findall(r"\{(\w*)\}", self.viewer_url)) - {"study_uid", "accession"}:
            raise ValueError(f"viewer_url knows {{study_uid}} and {{accession}}, but not {{{min(unknown)}}}")
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class LabelWords(Section):
    mass: tuple[str, ...] = ("mass", "masses", "nodule", "tumor", "tumour", "massa", "nódulo")
    normal: tuple[str, ...] = ("normal", "negative", "no mass", "not a mass", "false positive", "negativo")


class MammographySettings(Section):
    method: RegionMethod = "fused"
    keypoints: Literal["dense", "dog"] = "dense"
    adaptive_weights: bool = True
    branching: Annotated[int, Field(ge=2, le=64)] = 10
    depth: Annotated[int, Field(ge=1, le=10)] = 6
    normals_per_mass: Annotated[float, Field(ge=0)] = 4


class ChestSettings(Section):
    method: Literal["findings", "unsupervised", "sammon", "classes"] = "findings"
    summary: Literal["mean", "hist", "unsup"] = "mean"


class TextSettings(Section):
    variant: Literal["findings", "text1", "text2", "text3", "text4", "text5", "text6", "text7"] = "findings"
    terminologies: tuple[File, ...] = ()
    join_patient_reports: bool = False


class AnswerSettings(Section):
    sr_class: Literal["comprehensive", "comprehensive-3d"] = "comprehensive"


class ClusterSettings(Section):
    scheduler: str = ""
    certificate: File | None = None
    key: File | None = None
    trusted: File | None = None


class Settings(Section):
    node: NodeSettings = NodeSettings()
    peers: tuple[Peer, ...] = ()
    limits: Limits = Limits()
    tls: TlsSettings | None = None
    hl7: Hl7Settings | None = None
    console: ConsoleSettings = ConsoleSettings()
    labels: LabelWords = LabelWords()
    mammography: MammographySettings = MammographySettings()
    chest: ChestSettings = ChestSettings()
    text: TextSettings = TextSettings()
    answers: AnswerSettings = AnswerSettings()
    cluster: ClusterSettings = ClusterSettings()

    def peer(self, ae_title: str) -> Peer | None:
        """The first peer with this title. One title may be listed again for each further host that uses it."""
        return next((peer for peer in self.peers if peer.ae_title == ae_title), None)

    def changed(self, section: str, **values: object) -> Self:
        """These settings, with other values in one section."""
        old = getattr(self, section)
        try:
            return self.model_copy(update={section: type(old)(**(dict(old) | values))})
        except ValidationError as error:
            raise SettingsError(f"{section}.{describe_invalid(error)}") from None

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.node.ae_title == self.node.ask_ae_title:
            raise ValueError("node.ae_title and node.ask_ae_title must differ")
        if self.hl7 and self.hl7.tls and not self.tls:
            raise ValueError("hl7.tls = true needs a [tls] section")
        for peer in self.peers:
            if peer.tls and not self.tls:
                raise ValueError(f"peer {peer.ae_title} has tls = true, which needs a [tls] section")
            first = self.peer(peer.ae_title) or peer
            if "objects" in peer.model_fields_set and set(peer.objects) != set(first.objects):
                raise ValueError(
                    f"peer {peer.ae_title} is listed again with other objects: set them in its first block"
                )
            for title in peer.answers_to:
                if not ((target := self.peer(title)) and target.reachable):
                    raise ValueError(f"answers_to of peer {peer.ae_title} names {title}, not a listed peer with a port")
        return self


def describe_invalid(error: ValidationError) -> str:
    """One line that names each key at fault."""
    faults = []
    for fault in error.errors():
        key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{key}: {cause}" if key else cause)
    return "; ".join(faults)


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context={"folder": path.parent})
    except FileNotFoundError:
        raise SettingsError(f"{path} does not exist: run `likecase --home {path.parent} init` first") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise SettingsError(f"{path}: {describe_invalid(error)}") from None
