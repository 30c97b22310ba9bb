"""Amazon MSK's IAM sign-in: an OAUTHBEARER token that is signed here, with AWS's credentials."""

from shoal.schemas.errors import UsageError


def signed_token(region: str) -> tuple[str, float]:
    """A token, and when it expires in seconds since 1970."""
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise UsageError(
            "kafka.sasl.mechanism: AWS_MSK_IAM needs the `msk` extra: pip install '.[msk]'"
        ) from None
    try:
        token, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # an AttributeError if there are none. Its text may quote a secret
        raise UsageError(
            f"kafka.sasl.mechanism: AWS_MSK_IAM found no usable AWS credentials "
            f"({type(error).__name__}). Give the worker a role, AWS_PROFILE or access keys."
        ) from None
    return token, expires_ms / 1000
