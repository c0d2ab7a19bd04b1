"""Reads what an S3 store's errors mean."""

from botocore.exceptions import ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as BotoConnectionError

_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile or role."
_REGION = "Set region to that of the bucket."
_ADVICE_BY_CODE = {
    "NoSuchBucket": "Create the bucket, or correct its name.",
    "InvalidBucketName": "Correct the bucket's name.",
    "AccessDenied": "These credentials lack that permission. Add it to their policy.",
    "InvalidAccessKeyId": _KEYS,
    "SignatureDoesNotMatch": _KEYS,
    "ExpiredToken": "The credentials have expired. Renew them.",
    "RequestTimeTooSkewed": "Correct this machine's clock.",
    "PermanentRedirect": _REGION,
    "AuthorizationHeaderMalformed": _REGION,
}


def status_of(error: ClientError) -> int | None:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")


def _code_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def means_absent(error: ClientError) -> bool:
    """Without the right to list the bucket, a missing key answers 403."""
    codes = ("403", "404", "NoSuchKey", "AccessDenied")
    return status_of(error) in (403, 404) and _code_of(error) in codes


def advice_for(error: Exception) -> str:
    if isinstance(error, BotoConnectionError | HTTPClientError):
        return "Check endpoint_url and the network."
    if isinstance(error, ClientError):
        if advice := _ADVICE_BY_CODE.get(_code_of(error)):
            return advice
        if (status_of(error) or 0) >= 500:
            return "The store itself failed. Try again later."
    return "Check the bucket, endpoint_url and the AWS credentials."
