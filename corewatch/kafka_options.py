"""The options of every command that talks to Kafka."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from corewatch.options import grouped


def _connect(
    broker: Annotated[str, Option(help="Kafka's host:port; commas separate several.")] = (
        "127.0.0.1:9092"
    ),
    topic_prefix: Annotated[str, Option(help="Names the topics and the consumer group.")] = (
        "corewatch"
    ),
    tls: Annotated[
        bool | None, Option(help="Encrypt. On by default with a certificate or a password.")
    ] = None,
    tls_ca: Annotated[
        Path | None, Option(help="The PEM certificates to trust, in place of the system's.")
    ] = None,
    tls_cert: Annotated[Path | None, Option(help="This client's PEM certificate.")] = None,
    tls_key: Annotated[Path | None, Option(help="The key of that certificate.")] = None,
    sasl_mechanism: Annotated[
        str, Option(help="PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.")
    ] = "PLAIN",
    sasl_username: Annotated[str | None, Option(help="Turns SASL on.")] = None,
    sasl_password: Annotated[
        str | None, Option(help="Prefer COREWATCH_SASL_PASSWORD: other users can see arguments.")
    ] = None,
    sasl_token_file: Annotated[
        Path | None, Option(help="For OAUTHBEARER: a file that holds the current token.")
    ] = None,
    sasl_token_url: Annotated[
        str | None, Option(help="For OAUTHBEARER: where the username and password get a token.")
    ] = None,
    sasl_scope: Annotated[str | None, Option(help="The scope to ask for there.")] = None,
    sasl_extensions: Annotated[
        str | None, Option(metavar="NAME=VALUE,...", help="Sent with the token.")
    ] = None,
) -> Any:
    sasl_mechanism = sasl_mechanism.upper()
    settings = dict(locals())
    from monitor.kafka.connection import Connection

    return Connection(**settings)


with_connection = grouped("connection", _connect)
