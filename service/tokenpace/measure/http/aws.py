"""Bedrock's region and request signing. boto3 is slow to import, so it is imported on first use."""

import os
import re
from typing import TYPE_CHECKING

import httpx

from tokenpace.config.providers import Provider
from tokenpace.errors import UsageError

if TYPE_CHECKING:
    import boto3


def aws_region(provider: Provider) -> str:
    in_url = re.search(
        r"bedrock-runtime[\w-]*\.([a-z]+(?:-[a-z]+)+-\d+)\.", provider.base_url or ""
    )
    region = provider.region or (in_url and in_url[1]) or os.environ.get("AWS_REGION")
    if region := region or _session().region_name:
        return str(region)
    raise UsageError("Bedrock needs a region. Give one, or set AWS_REGION.")


def _session() -> "boto3.Session":
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        return boto3.Session()
    except BotoCoreError as error:
        raise UsageError(f"The AWS configuration cannot be used: {error}") from None


class Signer:
    def __init__(self, provider: Provider) -> None:
        from botocore.exceptions import BotoCoreError, ClientError

        self._errors = (BotoCoreError, ClientError)
        self._region = aws_region(provider)
        try:
            credentials = _session().get_credentials()
        except self._errors as error:
            raise UsageError(f"The AWS credentials cannot be read: {error}") from None
        if credentials is None:
            raise UsageError(
                "Bedrock needs credentials. Set AWS_BEARER_TOKEN_BEDROCK, or use an AWS profile."
            )
        self._credentials = credentials

    def sign(self, request: httpx.Request) -> list[str]:
        """Signs the request in place. Returns the secrets used, which can change during a run."""
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        try:
            keys = self._credentials.get_frozen_credentials()
        except self._errors as error:
            raise UsageError(f"The AWS credentials cannot be renewed: {error}") from None
        headers = {"content-type": request.headers["content-type"]}
        signed = AWSRequest("POST", str(request.url), headers, data=request.content)
        SigV4Auth(keys, "bedrock", self._region).add_auth(signed)
        request.headers.update(dict(signed.headers.items()))
        return [key for key in (keys.access_key, keys.secret_key, keys.token) if key]
