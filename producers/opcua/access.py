"""How a server is reached: signed and encrypted, to the certificate that the user names."""

import socket
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlparse

from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography.x509.oid import ExtendedKeyUsageOID

from monitor.errors import InputError

APPLICATION = "urn:corewatch:bridge"
POLICIES = (  # the strongest first
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
TIMEOUT_S = 4
SESSION_MS = 30_000


@dataclass(frozen=True)
class Access:
    url: str
    server_cert: Path | None
    identity: Path  # the folder of this client's own key and certificate
    insecure: bool = False
    username: str | None = None
    password: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if "@" in self.url:
            raise InputError("expected no login in the address: use --username, and its variable")
        if urlparse(self.url).scheme != "opc.tcp":
            raise InputError(f"expected an address such as opc.tcp://host:4840, got {self.url!r}")
        if self.insecure == bool(self.server_cert):
            raise InputError(
                "expected either the server's certificate (--server-cert), or --insecure"
            )
        if self.insecure and self.username:
            raise InputError("--insecure would give the password to whoever answers")
        if self.server_cert and not self.server_cert.is_file():
            raise InputError(f"--server-cert: there is no file {self.server_cert}")

    async def client(self) -> Client:
        """Connect it with `async with`."""
        client = Client(self.url, TIMEOUT_S, watchdog_intervall=TIMEOUT_S)
        client.application_uri, client.name = APPLICATION, "Corewatch"
        client.session_timeout = SESSION_MS
        if self.username:
            client.set_user(self.username)
            client.set_password(self.password)
        if self.server_cert:
            trusted = uacrypto.der_from_x509(await uacrypto.load_certificate(self.server_cert))
            ends = await Client(self.url, TIMEOUT_S).connect_and_get_server_endpoints()
            ends = [e for e in ends if e.SecurityMode == ua.MessageSecurityMode.SignAndEncrypt]
            policies = [p for p in POLICIES if p.URI in {each.SecurityPolicyUri for each in ends}]
            if not policies:
                raise ConnectionError("the server offers no current way to sign and encrypt")
            if not any((each.ServerCertificate or b"").startswith(trusted) for each in ends):
                raise ConnectionError(f"the server's certificate is not {self.server_cert}")
            key, certificate = await identity_in(self.identity, APPLICATION)
            await client.set_security(policies[0], certificate, key, server_certificate=trusted)
        return client


async def identity_in(folder: Path, application: str) -> tuple[Path, Path]:
    """A key and its certificate, which are made if they are missing or have expired."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    key, certificate = folder / "key.pem", folder / "certificate.der"
    uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
    await cert_gen.setup_self_signed_certificate(
        key, certificate, application, socket.gethostname(), uses, {"organizationName": "Corewatch"}
    )
    key.chmod(0o600)
    return key, certificate
