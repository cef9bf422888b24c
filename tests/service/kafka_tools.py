"""What the tests on a real broker share."""

import asyncio
import base64
import dataclasses
import functools
import json
import time

from aiokafka.protocol.admin import CreateAclsRequest

from monitor.kafka.reading import read
from tools.workers import until

RESOURCES = {"topic": 2, "group": 3, "transactional id": 5}
OPERATIONS = {"read": 3, "write": 4, "create": 5, "alter": 7, "describe": 8, "configs": 10}


def in_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


async def values(connection, topic):
    async with connection.cluster(topic) as cluster:
        places = cluster.places(topic)
        return [r.value for p in places async for records in read(cluster, p) for r in records]


def token(user, lasts_s=3600):
    claims = {"sub": user, "iat": int(time.time()) - 7200, "exp": int(time.time()) + lasts_s}
    parts = (base64.urlsafe_b64encode(json.dumps(x).encode()) for x in ({"alg": "none"}, claims))
    return "".join(each.decode().rstrip("=") + "." for each in parts)


async def login(kafka, connection, folder, *rights):
    """The settings of a new user who has only these rights: (operation, resource, name's end)."""
    user = f"{connection.topic_prefix}-{time.monotonic_ns()}"
    (folder / user).write_text(token(user) + "\n")
    settings = {"broker": kafka.secure_address, "tls_ca": kafka.certificate}
    settings |= {"sasl_mechanism": "OAUTHBEARER", "sasl_token_file": folder / user}
    async with connection.cluster() as cluster:
        for operation, resource, end in [*rights, ("describe", "topic", ".granted")]:
            pattern = 4 if end.endswith("*") else 3
            name = connection.topic_prefix + end.removesuffix("*")
            what = RESOURCES[resource], name, pattern, f"User:{user}", "*", OPERATIONS[operation]
            await cluster.ask_anyone(CreateAclsRequest(*what, 3))

    async def granted():
        try:
            async with dataclasses.replace(connection, **settings).cluster("granted"):
                return True
        except ValueError:
            return False

    await until(granted, "the broker to apply the rights")
    return settings
